//! The note of last known instances, with which a restarted node lists providers before they are back.
//!
//! It is the copies, then the deltas since, and is written anew once those outweigh the copies. Nothing is synced: it
//! outlives the process, and after a power cut as much of it counts as is whole.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nacre_storage::codec;
use serde::{Deserialize, Serialize};

use super::copy::Copy;
use super::message::{Deltas, Seq, Summary, batches};
use super::replica::GONE_MS;
use crate::naming::claim::Run;
use crate::naming::journal::Record;

const NAME: &str = "instances.note";
/// A note in any other format is ignored.
const HEADING: &[u8] = b"nacre instances 1\n";
const OLDEST: Duration = Duration::from_secs(300);
const SMALLEST_REWRITE: usize = 4 << 20;

/// One run's claims.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub run: Run,
    pub seq: Seq,
    pub left_ms: u64,
    pub records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// A large copy takes several.
    Copy(Kept),
    Deltas(Deltas),
    /// Written each second while there are instances, which also keeps the file's time fresh.
    Standing {
        clock_ms: u64,
        copies: Vec<Summary>,
    },
}

#[derive(Default)]
pub struct Recalled {
    pub kept: Vec<Kept>,
    pub clock_ms: u64,
    pub downtime_ms: u64,
}

pub fn read(dir: &Path) -> io::Result<Recalled> {
    let mut file = match File::open(dir.join(NAME)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Recalled::default()),
        other => other?,
    };
    // A clock that was set back makes the note look new, which errs on the side of listing.
    let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
    if age > OLDEST {
        return Ok(Recalled::default());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut rest = bytes.strip_prefix(HEADING).ok_or_else(|| io::Error::other("unknown format"))?;
    let recalled = replay(std::iter::from_fn(|| next_entry(&mut rest)));
    if !rest.is_empty() {
        tracing::warn!("the last {} bytes of {NAME} are not whole, and are ignored", rest.len());
    }
    Ok(Recalled { downtime_ms: age.as_millis() as u64, ..recalled })
}

pub fn replay(entries: impl Iterator<Item = Entry>) -> Recalled {
    let (mut copies, mut clock_ms) = (BTreeMap::<Run, (Copy, u64)>::new(), 0);
    let fresh = || (Copy::default(), GONE_MS);
    for entry in entries {
        match entry {
            Entry::Copy(kept) => {
                let (copy, left_ms) = copies.entry(kept.run).or_insert_with(fresh);
                kept.records.into_iter().for_each(|record| copy.apply(record));
                (copy.seq, *left_ms) = (kept.seq, kept.left_ms);
            }
            Entry::Deltas(deltas) => {
                let (copy, _) = copies.entry(deltas.run).or_insert_with(fresh);
                deltas.records.into_iter().for_each(|record| copy.apply(record));
            }
            Entry::Standing { clock_ms: then_ms, copies: summaries } => {
                clock_ms = then_ms;
                for summary in summaries {
                    copies.entry(summary.run).or_insert_with(fresh).1 = summary.left_ms;
                }
            }
        }
    }
    let kept = copies.into_iter().filter(|(_, (copy, left_ms))| *left_ms > 0 && !copy.is_empty());
    let kept = kept.map(|(run, (copy, left_ms))| Kept {
        run,
        seq: copy.seq,
        left_ms,
        records: copy.records().collect(),
    });
    Recalled { kept: kept.collect(), clock_ms, downtime_ms: 0 }
}

/// An entry is its length, its CRC32 and its bytes.
fn next_entry(bytes: &mut &[u8]) -> Option<Entry> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (sum, rest) = rest.split_first_chunk()?;
    let (body, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let is_whole = crc32fast::hash(body) == u32::from_le_bytes(*sum);
    let entry = is_whole.then(|| codec::decode(body).ok())??;
    *bytes = rest;
    Some(entry)
}

fn write_entry(file: &mut File, entry: &Entry) -> io::Result<usize> {
    let body = codec::encode(entry).map_err(io::Error::other)?;
    let (length, sum) = (body.len() as u32, crc32fast::hash(&body));
    file.write_all(&[&length.to_le_bytes()[..], &sum.to_le_bytes(), &body].concat())?;
    Ok(body.len())
}

pub struct Writer {
    path: PathBuf,
    /// `None` after a failure: what follows a gap would be applied to the wrong copy.
    file: Option<File>,
    /// How many more bytes are worth appending.
    room: usize,
}

impl Writer {
    pub fn new(dir: &Path) -> Self {
        Self { path: dir.join(NAME), file: None, room: 0 }
    }

    pub fn wants_rewrite(&self) -> bool {
        self.file.is_none() || self.room == 0
    }

    pub fn append(&mut self, entries: &[Entry]) -> io::Result<()> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        for entry in entries {
            self.room = self.room.saturating_sub(write_entry(&mut file, entry)?);
        }
        self.file = Some(file);
        Ok(())
    }

    pub fn rewrite(&mut self, copies: Vec<Kept>) -> io::Result<()> {
        self.file = None;
        let draft = self.path.with_extension("draft");
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(HEADING)?;
        let mut bytes = 0;
        for Kept { run, seq, left_ms, records } in copies {
            // The empty one records the number of a copy that has no claims.
            for records in batches(records).chain([Vec::new()]) {
                bytes += write_entry(&mut file, &Entry::Copy(Kept { run, seq, left_ms, records }))?;
            }
        }
        fs::rename(draft, &self.path)?;
        (self.file, self.room) = (Some(file), bytes.max(SMALLEST_REWRITE));
        Ok(())
    }
}
