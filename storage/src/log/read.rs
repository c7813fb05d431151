//! Reading back what the log holds.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;

use super::{
    Entry, Log,
    catalog::{Place, Segment},
    format::Item,
};
use crate::{Damage, Error, disk::Disk, error::At, record};

impl Log {
    /// The entries held in a range, from its start, while their records fit `max_bytes`; at least
    /// one if there is any.
    pub fn read(&self, range: Range<u64>, max_bytes: usize) -> Result<Vec<Entry>, Error> {
        let (mut runs, mut recent) = (Vec::<Run>::new(), Vec::new());
        let state = self.state();
        let held = &state.catalog.facts.held;
        let mut bytes = 0;
        for index in range.start.max(held.start)..range.end.min(held.end) {
            let Some(place) = state.catalog.place(index) else { break };
            if bytes > 0 && bytes + place.size as usize > max_bytes {
                break;
            }
            bytes += place.size as usize;
            if let Some(entry) = state.tail.get(index) {
                recent.push(entry.clone());
            } else if let Some(segment) = state.catalog.segment_at(place.address) {
                match runs.last_mut().filter(|run| Arc::ptr_eq(&run.segment, segment)) {
                    Some(run) => run.places.push(place),
                    None => runs.push(Run {
                        segment: segment.clone(),
                        first_index: index,
                        places: vec![place],
                    }),
                }
            }
        }
        drop(state);
        if runs.is_empty() {
            return Ok(recent);
        }
        let mut entries = Vec::new();
        runs.iter().try_for_each(|run| run.read(&mut entries))?;
        entries.append(&mut recent);
        Ok(entries)
    }

    /// Reads every synced record from the device again, and returns the damage in the newest
    /// segment that has any. `pace` hears of the bytes read.
    pub(crate) fn scrub(
        &self,
        disk: &dyn Disk,
        pace: &mut dyn FnMut(u64) -> Result<(), Error>,
    ) -> Result<Option<Damage>, Error> {
        let state = self.state();
        let (segments, mut end) = (state.catalog.segments.clone(), state.synced_address);
        drop(state);
        for segment in segments.iter().rev() {
            let size = segment.offset(end.max(segment.base));
            if let Err(damage) = check(disk, segment, size) {
                let still_held =
                    self.state().catalog.segments.iter().any(|held| Arc::ptr_eq(held, segment));
                return Ok(still_held.then_some(damage));
            }
            pace(size)?;
            end = segment.base;
        }
        Ok(None)
    }
}

fn check(disk: &dyn Disk, segment: &Segment, size: u64) -> Result<(), Damage> {
    let mut bytes = vec![0; size as usize];
    disk.open(&segment.path, false)
        .and_then(|file| file.drop_cache().and_then(|()| file.read(0, &mut bytes)))
        .map_err(|error| Damage::of(&segment.path, error))?;
    let mut offset = 0;
    while offset < bytes.len() {
        let record = record::parse(&bytes[offset..])
            .map_err(|flaw| Damage::at(&segment.path, offset as u64, flaw))?;
        offset += record::HEADER + record.payload.len();
    }
    Ok(())
}

/// Consecutive entries in one segment, fetched with one read.
struct Run {
    segment: Arc<Segment>,
    first_index: u64,
    places: Vec<Place>,
}

impl Run {
    fn read(&self, out: &mut Vec<Entry>) -> Result<(), Error> {
        let (Some(first), Some(last)) = (self.places.first(), self.places.last()) else {
            return Ok(());
        };
        let mut bytes = vec![0; (last.end() - first.address) as usize];
        self.segment
            .file
            .read(self.segment.offset(first.address), &mut bytes)
            .at(&self.segment.path)?;
        for (expected, place) in (self.first_index..).zip(&self.places) {
            let record = record::parse(&bytes[(place.address - first.address) as usize..]);
            match record.ok().as_ref().and_then(Item::decode) {
                Some(Item::Entry { index, time_ms, data }) if index == expected => {
                    out.push(Entry { index, time_ms, data: Bytes::copy_from_slice(data) });
                }
                _ => {
                    let what = format_args!("entry {expected} fails its checksum");
                    return Err(Error::Lost(Damage::at(
                        &self.segment.path,
                        self.segment.offset(place.address),
                        what,
                    )));
                }
            }
        }
        Ok(())
    }
}
