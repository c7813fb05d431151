//! The frame around everything in a log segment or an archive.
//!
//! `length: u32 | crc: u32 | format: u8 | kind: u8 | payload`, little-endian. The CRC32 covers all
//! but itself. Every later format keeps this frame, which is how a newer file is told from a
//! damaged one.

/// The version of every file and stored value that this build writes.
pub const FORMAT: u8 = 1;

pub const HEADER: usize = 10;

pub struct Record<'a> {
    pub kind: u8,
    pub payload: &'a [u8],
}

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("a record is cut short")]
    Short,
    #[error("a record fails its checksum")]
    Checksum,
    #[error("a record has format {0}")]
    Format(u8),
}

/// Adds a record whose payload is `parts` joined. They must be shorter than 4 GiB.
pub fn put(out: &mut Vec<u8>, kind: u8, parts: &[&[u8]]) {
    let start = out.len();
    let length: usize = parts.iter().map(|part| part.len()).sum();
    out.extend_from_slice(&(length as u32).to_le_bytes());
    out.extend_from_slice(&[0, 0, 0, 0, FORMAT, kind]);
    parts.iter().for_each(|part| out.extend_from_slice(part));
    let crc = checksum(&out[start..]);
    out[start + 4..start + 8].copy_from_slice(&crc.to_le_bytes());
}

/// The size of the whole record that starts with these bytes, if its length is to be believed.
pub fn size(bytes: &[u8]) -> Option<usize> {
    (u32::from_le_bytes(*bytes.first_chunk()?) as usize).checked_add(HEADER)
}

/// Checks and returns the record at the start of `bytes`.
pub fn parse(bytes: &[u8]) -> Result<Record<'_>, Flaw> {
    let record = size(bytes).and_then(|size| bytes.get(..size)).ok_or(Flaw::Short)?;
    if record[4..8] != checksum(record).to_le_bytes() {
        return Err(Flaw::Checksum);
    }
    match record[8] {
        FORMAT => Ok(Record { kind: record[9], payload: &record[HEADER..] }),
        other => Err(Flaw::Format(other)),
    }
}

fn checksum(record: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&record[..4]);
    hasher.update(&record[8..]);
    hasher.finalize()
}

/// Splits a little-endian number off the front of a payload.
pub fn take_u64(bytes: &[u8]) -> Option<(u64, &[u8])> {
    bytes.split_first_chunk().map(|(number, rest)| (u64::from_le_bytes(*number), rest))
}
