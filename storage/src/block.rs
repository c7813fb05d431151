//! A block: neighbouring rows, packed and compressed. Archives are made of blocks, and so are the
//! pages in sled.
//!
//! `unpacked length: u32 | LZ4 block`. Unpacked, each row is `key length: u32 | value length: u32 |
//! key | value`.

/// Rows are packed up to this size. A larger row has a block to itself.
pub const TARGET: usize = 7 << 10;

const ROW_HEADER: usize = 8;
/// Room for the largest value, 64 MiB, and any key.
const MAX_UNPACKED: usize = 128 << 20;
const MAX_LZ4_RATIO: usize = 255;

pub type Row<'a> = (&'a [u8], &'a [u8]);

/// What is known of a block without unpacking it.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Outline {
    pub first_key: std::sync::Arc<[u8]>,
    pub rows: u32,
    pub unpacked: u32,
}

#[derive(Default)]
pub struct Builder {
    rows: Vec<u8>,
    count: u32,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn fits(&self, bytes: usize) -> bool {
        self.rows.len() + bytes <= TARGET
    }

    pub fn fits_row(&self, (key, value): Row) -> bool {
        self.fits(ROW_HEADER + key.len() + value.len())
    }

    pub fn push(&mut self, (key, value): Row) {
        self.rows.extend_from_slice(&(key.len() as u32).to_le_bytes());
        self.rows.extend_from_slice(&(value.len() as u32).to_le_bytes());
        self.rows.extend_from_slice(key);
        self.rows.extend_from_slice(value);
        self.count += 1;
    }

    /// Packs the rows so far, if there are any, and starts afresh.
    pub fn finish(&mut self) -> Option<(Outline, Vec<u8>)> {
        let ((first_key, _), _) = split_row(&self.rows)?;
        let outline = Outline {
            first_key: first_key.into(),
            rows: self.count,
            unpacked: self.rows.len() as u32,
        };
        let packed = lz4_flex::block::compress_prepend_size(&self.rows);
        self.rows.clear();
        self.count = 0;
        Some((outline, packed))
    }
}

/// An unpacked block, known to hold at least one row, in strict key order.
pub struct Block(Vec<u8>);

impl Block {
    pub fn unpack(packed: &[u8]) -> Result<Self, &'static str> {
        let (length, compressed) = packed.split_first_chunk().ok_or("a block has no length")?;
        let length = u32::from_le_bytes(*length) as usize;
        if length == 0 || length > MAX_UNPACKED.min(compressed.len().saturating_mul(MAX_LZ4_RATIO))
        {
            return Err("a block has an impossible length");
        }
        let mut bytes = vec![0; length];
        if lz4_flex::block::decompress_into(compressed, &mut bytes).ok() != Some(length) {
            return Err("a block cannot be decompressed");
        }
        let (mut rest, mut previous) = (&bytes[..], None);
        while !rest.is_empty() {
            let ((key, _), after) = split_row(rest).ok_or("a row is cut short")?;
            if previous >= Some(key) {
                return Err("rows are out of order");
            }
            (rest, previous) = (after, Some(key));
        }
        Ok(Self(bytes))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        std::iter::successors(split_row(&self.0), |(_, rest)| split_row(rest)).map(|(row, _)| row)
    }

    pub fn outline(&self) -> Outline {
        let (first_key, _) = self.rows().next().unwrap_or_default();
        Outline {
            first_key: first_key.into(),
            rows: self.rows().count() as u32,
            unpacked: self.0.len() as u32,
        }
    }
}

fn split_row(bytes: &[u8]) -> Option<(Row<'_>, &[u8])> {
    let (key_length, rest) = bytes.split_first_chunk()?;
    let (value_length, rest) = rest.split_first_chunk()?;
    let (key, rest) = rest.split_at_checked(u32::from_le_bytes(*key_length) as usize)?;
    let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*value_length) as usize)?;
    Some(((key, value), rest))
}
