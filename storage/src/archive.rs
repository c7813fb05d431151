//! The archive: the whole state at one position, as a stream. Snapshots, Raft transfers and backups
//! are archives.
//!
//! After the magic come records: the position, then blocks of rows in key order, then the totals.

use std::{
    io::{self, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Damage, Error, Position,
    block::Block,
    codec,
    disk::{Cursor, DRAFT, DRAFT_PREFIX, Draft, RealDisk},
    error::At,
    record::{self, Flaw},
};

const MAGIC: &[u8; 8] = b"NACREARC";
const START: u8 = 1;
const BLOCK: u8 = 2;
const END: u8 = 3;
const BUFFER: usize = 256 << 10;

#[derive(Serialize, Deserialize, PartialEq)]
struct Totals {
    rows: u64,
    /// A CRC32 over the header of every earlier record, so that none can be dropped, repeated or
    /// swapped.
    digest: u32,
}

/// What a whole archive holds.
#[derive(Clone, Debug)]
pub struct Summary {
    pub position: Option<Position>,
    pub rows: u64,
    pub bytes: u64,
}

/// Makes an archive file: `fill` writes it under a temporary name, then it is synced, verified and
/// renamed. `visit` sees the rows as they are read back.
pub fn save<E: From<Error>>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    visit: impl FnMut(&[u8], &[u8]) -> Result<(), Error>,
) -> Result<Summary, E> {
    // A rename would replace a device such as /dev/null.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it exists, and is not a file")).at(path).map_err(E::from);
    }
    let absolute = std::path::absolute(path).at(path)?;
    let target = absolute.canonicalize().unwrap_or(absolute);
    let mut draft = Draft::create(&RealDisk, target.parent().unwrap_or(&target))?;
    fill(&mut draft)?;
    draft.file.sync().at(path)?;
    let summary = Reader::new(Cursor::open(&RealDisk, &draft.path)?, path)?.scan(visit)?;
    draft.publish(&target)?;
    Ok(summary)
}

/// Whether this is the temporary name of a file that `save` is writing, or never finished.
pub fn is_unfinished(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(DRAFT_PREFIX) && path.extension().is_some_and(|extension| extension == DRAFT)
}

pub(crate) struct Writer<W: Write> {
    out: BufWriter<W>,
    name: PathBuf,
    record: Vec<u8>,
    digest: crc32fast::Hasher,
    summary: Summary,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, name: &Path, position: Option<Position>) -> Result<Self, Error> {
        let start = codec::encode(&position)?;
        let mut writer = Self {
            out: BufWriter::with_capacity(BUFFER, out),
            name: name.into(),
            record: Vec::new(),
            digest: crc32fast::Hasher::new(),
            summary: Summary { position, rows: 0, bytes: MAGIC.len() as u64 },
        };
        writer.out.write_all(MAGIC).at(name)?;
        writer.put(START, &start)?;
        Ok(writer)
    }

    pub fn block(&mut self, packed: &[u8], rows: u32) -> Result<(), Error> {
        self.summary.rows += u64::from(rows);
        self.put(BLOCK, packed)
    }

    pub fn finish(mut self) -> Result<Summary, Error> {
        let totals = Totals { rows: self.summary.rows, digest: self.digest.clone().finalize() };
        self.put(END, &codec::encode(&totals)?)?;
        self.out.flush().at(&self.name)?;
        Ok(self.summary)
    }

    fn put(&mut self, kind: u8, payload: &[u8]) -> Result<(), Error> {
        self.record.clear();
        record::put(&mut self.record, kind, &[payload]);
        self.digest.update(&self.record[..record::HEADER]);
        self.summary.bytes += self.record.len() as u64;
        self.out.write_all(&self.record).at(&self.name)
    }
}

/// Reads an archive, checking all of it. Nothing read is certain until the end has been reached
/// without an error.
pub struct Reader<R> {
    input: BufReader<R>,
    name: PathBuf,
    record: Vec<u8>,
    digest: crc32fast::Hasher,
    last_key: Option<Vec<u8>>,
    /// `bytes` is the offset of the current record.
    summary: Summary,
}

impl<R: Read> Reader<R> {
    /// `name` is what errors call the input.
    pub fn new(input: R, name: &Path) -> Result<Self, Error> {
        let mut reader = Self {
            input: BufReader::with_capacity(BUFFER, input),
            name: name.into(),
            record: Vec::new(),
            digest: crc32fast::Hasher::new(),
            last_key: None,
            summary: Summary { position: None, rows: 0, bytes: 0 },
        };
        reader.read(MAGIC.len())?;
        if reader.record != MAGIC {
            return Err(reader.damaged("it does not start like a Nacre backup or snapshot"));
        }
        if reader.next_record()? != START {
            return Err(reader.damaged("the first record is missing"));
        }
        reader.summary.position =
            codec::decode(reader.payload()).map_err(|error| reader.damaged(error))?;
        Ok(reader)
    }

    pub fn position(&self) -> Option<Position> {
        self.summary.position.clone()
    }

    /// Visits every row in key order.
    pub fn scan<E: From<Error>>(
        self,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<Summary, E> {
        self.blocks(|block, _| block.rows().try_for_each(|(key, value)| visit(key, value)))
    }

    pub fn verify(self) -> Result<Summary, Error> {
        self.blocks(|_, _| Ok(()))
    }

    /// Visits every block, unpacked and packed.
    pub(crate) fn blocks<E: From<Error>>(
        mut self,
        mut visit: impl FnMut(&Block, &[u8]) -> Result<(), E>,
    ) -> Result<Summary, E> {
        loop {
            let digest = self.digest.clone().finalize();
            match self.next_record()? {
                BLOCK => visit(&self.unpack()?, self.payload())?,
                END => return Ok(self.finish(digest)?),
                kind => {
                    return Err(self
                        .damaged(format_args!("a record has the unknown kind {kind}"))
                        .into());
                }
            }
        }
    }

    fn unpack(&mut self) -> Result<Block, Error> {
        let block = Block::unpack(self.payload()).map_err(|what| self.damaged(what))?;
        if block.rows().next().map(|(key, _)| key) <= self.last_key.as_deref() {
            return Err(self.damaged("blocks are out of order"));
        }
        self.last_key = block.rows().last().map(|(key, _)| key.into());
        self.summary.rows += block.rows().count() as u64;
        Ok(block)
    }

    fn finish(mut self, digest: u32) -> Result<Summary, Error> {
        if codec::decode(self.payload()).ok() != Some(Totals { rows: self.summary.rows, digest }) {
            return Err(self.damaged("the totals do not match the records before them"));
        }
        self.advance();
        self.read(1)?;
        if !self.record.is_empty() {
            return Err(self.damaged("bytes follow the last record"));
        }
        Ok(self.summary)
    }

    fn next_record(&mut self) -> Result<u8, Error> {
        self.advance();
        self.read(record::HEADER)?;
        let size = record::size(&self.record).unwrap_or_default();
        self.read(size.saturating_sub(self.record.len()))?;
        let kind = match record::parse(&self.record) {
            Ok(record) => record.kind,
            Err(Flaw::Format(found)) => {
                return Err(Error::NewerFormat { path: self.name.clone(), found });
            }
            Err(flaw) => return Err(self.damaged(flaw)),
        };
        self.digest.update(&self.record[..record::HEADER]);
        Ok(kind)
    }

    fn advance(&mut self) {
        self.summary.bytes += self.record.len() as u64;
        self.record.clear();
    }

    /// Memory grows with the bytes that arrive, not with the length that a damaged record claims.
    fn read(&mut self, count: usize) -> Result<(), Error> {
        self.input
            .by_ref()
            .take(count as u64)
            .read_to_end(&mut self.record)
            .at(&self.name)
            .map(drop)
    }

    fn payload(&self) -> &[u8] {
        &self.record[record::HEADER..]
    }

    fn damaged(&self, what: impl std::fmt::Display) -> Error {
        Error::BadArchive(Damage::at(&self.name, self.summary.bytes, what))
    }
}
