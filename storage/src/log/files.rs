//! The writing end of the log's files.

use std::{
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use super::{
    catalog::Segment,
    format::{EXTENSION, Facts, Header, Item, MARKER_SIZE},
    scan::End,
};
use crate::{
    Error,
    disk::{self, Disk, Draft, File},
    error::At,
};

/// Groups overwrite zeros that were synced earlier. Their own sync then changes no metadata, and
/// cannot run out of space.
static ZEROS: [u8; 16 << 10] = [0; 16 << 10];
const MAX_FILL_STEP: u64 = 1 << 20;
/// Kept filled beyond the last group, for the marker that announces more and for `Item::Continued`.
const SLACK: u64 = 2 * MARKER_SIZE as u64;

/// The segment that is being written.
pub struct Head {
    pub segment: Arc<Segment>,
    file: Arc<dyn File>,
    salt: u64,
    /// Of the next group.
    pub address: u64,
    filled: u64,
}

impl Head {
    pub fn create(disk: &dyn Disk, dir: &Path, base: u64, facts: Facts) -> Result<Self, Error> {
        let (salt, filled) = (disk::random().at(dir)?, ZEROS.len() as u64);
        let header = Header { base, salt, filled, facts }.encode()?;
        let path = dir.join(format!("{base:020}.{EXTENSION}"));
        let mut draft = Draft::create(disk, dir)?;
        draft.write_all(&[&header, &ZEROS[..]].concat()).at(&path)?;
        let (file, filled) = (draft.file.clone(), draft.size);
        draft.publish(&path)?;
        let segment =
            Arc::new(Segment { path, file: file.clone(), base, header_size: header.len() as u64 });
        Ok(Self { segment, file, salt, address: base, filled })
    }

    /// Takes up the newest segment again, moving its torn tail to a file of its own.
    pub fn resume(
        disk: &dyn Disk,
        dir: &Path,
        segment: Arc<Segment>,
        end: &End,
    ) -> Result<Self, Error> {
        let path = &segment.path;
        let file = disk.open(path, true).at(path)?;
        if !end.torn.is_empty() {
            let (offset, kept) = (segment.offset(end.address), dir.join("torn-tail"));
            let mut draft = Draft::create(disk, dir)?;
            draft.write_all(&end.torn).at(&kept)?;
            draft.publish(&kept)?;
            fill(&*file, offset, offset + end.torn.len() as u64).at(path)?;
            tracing::warn!(
                segment = %path.display(), offset, bytes = end.torn.len(), kept = %kept.display(),
                "cut an unfinished write, which was never acknowledged, off the log"
            );
        }
        // After a kill, what was just read may still be only in the page cache.
        file.sync().at(path)?;
        Ok(Self { segment, file, salt: end.salt, address: end.address, filled: end.size })
    }

    pub fn size(&self) -> u64 {
        self.segment.offset(self.address)
    }

    /// Writes zeros so that a group fits, and returns the file's new size if it grew. May be tried
    /// again.
    pub fn grow(&self, group: usize) -> Result<Option<u64>, Error> {
        let needed = self.size() + group as u64 + SLACK;
        if needed <= self.filled {
            return Ok(None);
        }
        let size = (needed + self.filled.min(MAX_FILL_STEP)).next_multiple_of(ZEROS.len() as u64);
        fill(&*self.file, self.filled, size).at(&self.segment.path)?;
        Ok(Some(size))
    }

    /// Writes and syncs a group, which starts with room for its marker. Never to be tried again.
    pub fn commit(&mut self, group: &mut [u8], grown: Option<u64>) -> Result<(), Error> {
        let (path, offset) = (&self.segment.path, self.size());
        if let Some(size) = grown {
            self.file.sync().at(path)?;
            self.filled = size;
        }
        group[..MARKER_SIZE].copy_from_slice(
            &Item::Marker { salt: self.salt, offset, filled: self.filled }.to_vec(),
        );
        self.file.write(offset, group).and_then(|()| self.file.sync()).at(path)?;
        self.address += group.len() as u64;
        Ok(())
    }

    /// To be called once the next segment exists.
    pub fn finish(&self) -> Result<(), Error> {
        mark_continued(&*self.file, &self.segment, self.address)
    }
}

/// Notes in a segment's file that the segment starting at `address` exists.
pub fn mark_continued(file: &dyn File, segment: &Segment, address: u64) -> Result<(), Error> {
    file.write(segment.offset(address), &Item::Continued.to_vec())
        .and_then(|()| file.sync())
        .at(&segment.path)
}

fn fill(file: &dyn File, from: u64, to: u64) -> io::Result<()> {
    (from..to)
        .step_by(ZEROS.len())
        .try_for_each(|at| file.write(at, &ZEROS[..ZEROS.len().min((to - at) as usize)]))
}
