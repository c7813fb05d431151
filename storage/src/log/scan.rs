//! Reads a log's files and tells a torn tail from damage. It writes nothing.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;

use super::{
    Mark,
    catalog::{Catalog, Place, Segment},
    format::{EXTENSION, Header, Item, MARKER_SIZE},
};
use crate::{
    Damage, Error,
    disk::{self, Disk},
    error::At,
    record::{self, Flaw},
};

/// Where the groups of a good segment end.
pub struct End {
    pub address: u64,
    pub salt: u64,
    pub size: u64,
    pub continued: bool,
    /// The bytes of a write that was never finished, which start at `address`.
    pub torn: Vec<u8>,
}

#[derive(Default)]
pub struct Scan {
    pub catalog: Catalog,
    /// Of the newest segment. `None` if there is no log.
    pub end: Option<End>,
    /// The latest damage in an older segment, which matters if entries are missing.
    pub damage: Option<Damage>,
    /// Files from before that damage, or from before a gap.
    pub unused: Vec<PathBuf>,
    /// The first commit mark that reaches the missing entries: purging up to it would close the
    /// gap.
    pub bridge: Option<Mark>,
}

impl Scan {
    pub fn read(disk: &dyn Disk, dir: &Path) -> Result<Self, Error> {
        let mut scan = Self::default();
        let mut bytes = Vec::new();
        let paths = disk::files(disk, dir, EXTENSION)?;
        for (number, path) in paths.iter().enumerate() {
            match scan.add(disk, path, &mut bytes) {
                Err(Error::Lost(damage)) if number + 1 < paths.len() => {
                    (scan.damage, scan.end) = (Some(damage), None)
                }
                result => result?,
            }
        }
        scan.unused = paths[..paths.len() - scan.catalog.segments.len()].to_vec();
        match (paths.last(), &scan.end) {
            (Some(path), Some(End { continued: true, .. })) => Err(Error::Lost(Damage::of(
                dir,
                format_args!("the segment after {} is missing", path.display()),
            ))),
            _ => Ok(scan),
        }
    }

    /// The entries that the log should hold but does not, and why.
    pub fn gap(&self, dir: &Path) -> Option<(Range<u64>, Damage)> {
        let missing = self.catalog.missing();
        let absent = || {
            Damage::of(
                dir,
                format_args!("a segment with entries before {} is missing", missing.end),
            )
        };
        (!missing.is_empty()).then(|| (missing.clone(), self.damage.clone().unwrap_or_else(absent)))
    }

    /// Reads one more segment. `bytes` is only a buffer.
    fn add(&mut self, disk: &dyn Disk, path: &Path, bytes: &mut Vec<u8>) -> Result<(), Error> {
        let file = disk.open(path, false).at(path)?;
        bytes.resize(file.size().at(path)? as usize, 0);
        file.read(0, bytes).at(path)?;
        let record = record::parse(bytes).map_err(|flaw| refusal(path, 0, flaw))?;
        let header = Header::decode(&record)
            .filter(|header| {
                header.facts.held.start <= header.facts.held.end && header.base < u64::MAX / 2
            })
            .ok_or_else(|| Error::Lost(Damage::at(path, 0, "it is not a log segment")))?;
        let header_size = (record::HEADER + record.payload.len()) as u64;
        let segment = Arc::new(Segment { path: path.into(), file, base: header.base, header_size });
        self.join(&header, path)?;
        self.catalog.segments.push_back(segment.clone());
        self.end = Some(self.groups(&segment, &header, bytes)?);
        Ok(())
    }

    /// Goes on from the previous segment if this one follows it, and otherwise starts again from
    /// this header.
    fn join(&mut self, header: &Header, path: &Path) -> Result<(), Error> {
        if let (Some(end), Some(previous)) = (&self.end, self.catalog.segments.back()) {
            if header.facts.node_id != self.catalog.facts.node_id {
                return Err(Error::Lost(Damage::of(
                    path,
                    "it belongs to another node than the segment before it",
                )));
            }
            if end.address == header.base {
                return Ok(());
            }
            let what = format_args!(
                "the records between here and {} are missing or unreadable",
                path.display()
            );
            self.damage = Some(Damage::at(&previous.path, previous.offset(end.address), what));
        }
        self.catalog = Catalog { facts: header.facts.clone(), ..Catalog::default() };
        self.bridge = None;
        self.note_commit();
        Ok(())
    }

    fn groups(&mut self, segment: &Segment, header: &Header, bytes: &[u8]) -> Result<End, Error> {
        let path = &segment.path;
        let (mut offset, mut filled) = (segment.header_size as usize, header.filled);
        let address = |offset: usize| segment.base + offset as u64 - segment.header_size;
        let lost = |offset: usize, what: &str| Error::Lost(Damage::at(path, offset as u64, what));
        let flaw = loop {
            let record = match record::parse(&bytes[offset..]) {
                Ok(record) => record,
                Err(flaw @ Flaw::Format(_)) => return Err(refusal(path, offset, flaw)),
                Err(flaw) => break Some(flaw),
            };
            let size = record::HEADER + record.payload.len();
            match Item::decode(&record).ok_or_else(|| lost(offset, "a record makes no sense"))? {
                Item::Continued => break None,
                Item::Marker { salt, offset: at, filled: now }
                    if (salt, at) == (header.salt, offset as u64) =>
                {
                    filled = now;
                }
                Item::Entry { index, .. } if self.catalog.accepts(index) => {
                    self.catalog.push(index, Place { address: address(offset), size: size as u32 });
                }
                Item::Marker { .. } | Item::Entry { .. } => {
                    return Err(lost(offset, "a record is out of place"));
                }
                Item::Vote(vote) => self.catalog.facts.vote = Some(Bytes::copy_from_slice(vote)),
                Item::Committed { index, data } => {
                    self.catalog.facts.committed =
                        Some(Mark { index, data: Bytes::copy_from_slice(data) });
                    self.note_commit();
                }
                Item::Truncate { from } => self.catalog.truncate(from),
                Item::Purge { index, data } => {
                    self.catalog.purge(Mark { index, data: Bytes::copy_from_slice(data) })
                }
            }
            offset += size;
        };
        let size = bytes.len() as u64;
        let mut end = End {
            address: address(offset),
            salt: header.salt,
            size,
            continued: true,
            torn: Vec::new(),
        };
        let Some(flaw) = flaw else { return Ok(end) };
        if size < filled {
            return Err(lost(
                bytes.len(),
                &format!("the file is cut short; it had {filled} bytes"),
            ));
        }
        let used = bytes[offset..]
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(offset, |last| offset + last + 1);
        if (offset + 1..used).any(|at| is_marker(bytes, at, Some(header.salt))) {
            return Err(refusal(path, offset, flaw));
        }
        (end.continued, end.torn) = (false, bytes[offset..used].to_vec());
        Ok(end)
    }

    fn note_commit(&mut self) {
        let missing = self.catalog.missing();
        if self.bridge.is_none() {
            self.bridge = self
                .catalog
                .facts
                .committed
                .clone()
                .filter(|mark| mark.index.saturating_add(1) >= missing.end);
        }
    }
}

pub fn is_marker(bytes: &[u8], at: usize, salt: Option<u64>) -> bool {
    bytes.get(at..at + MARKER_SIZE).is_some_and(|bytes| {
        record::size(bytes) == Some(MARKER_SIZE)
            && salt.is_none_or(|salt| bytes[record::HEADER..].starts_with(&salt.to_le_bytes()))
            && matches!(
                record::parse(bytes).ok().as_ref().and_then(Item::decode),
                Some(Item::Marker { offset, .. }) if offset == at as u64
            )
    })
}

fn refusal(path: &Path, offset: usize, flaw: Flaw) -> Error {
    match flaw {
        Flaw::Format(found) => Error::NewerFormat { path: path.into(), found },
        flaw => Error::Lost(Damage::at(path, offset as u64, flaw)),
    }
}
