//! What the log holds and where. The same rules serve a running log and the reading of its files.

use std::{collections::VecDeque, ops::Range, path::PathBuf, sync::Arc};

use super::{Mark, format::Facts};
use crate::disk::File;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Place {
    pub address: u64,
    pub size: u32,
}

impl Place {
    pub fn end(self) -> u64 {
        self.address + u64::from(self.size)
    }
}

pub struct Segment {
    pub path: PathBuf,
    pub file: Arc<dyn File>,
    pub base: u64,
    pub header_size: u64,
}

impl Segment {
    pub fn offset(&self, address: u64) -> u64 {
        address - self.base + self.header_size
    }
}

#[derive(Default)]
pub struct Catalog {
    pub facts: Facts,
    /// Of the newest entries held: all of them, unless a segment could not be read.
    pub places: VecDeque<Place>,
    pub segments: VecDeque<Arc<Segment>>,
}

impl Catalog {
    /// The entries that should be held, but whose segment could not be read.
    pub fn missing(&self) -> Range<u64> {
        self.facts.held.start..self.facts.held.end - self.places.len() as u64
    }

    pub fn place(&self, index: u64) -> Option<Place> {
        self.places.get(usize::try_from(index.checked_sub(self.missing().end)?).ok()?).copied()
    }

    pub fn segment_at(&self, address: u64) -> Option<&Arc<Segment>> {
        self.segments
            .get(self.segments.partition_point(|segment| segment.base <= address).checked_sub(1)?)
    }

    pub fn accepts(&self, index: u64) -> bool {
        index < u64::MAX && (self.facts.held.is_empty() || index == self.facts.held.end)
    }

    pub fn push(&mut self, index: u64, place: Place) {
        if self.facts.held.is_empty() {
            self.facts.held.start = index;
        }
        self.facts.held.end = index + 1;
        self.places.push_back(place);
    }

    pub fn truncate(&mut self, from: u64) {
        let held = &mut self.facts.held;
        let end = from.clamp(held.start, held.end);
        self.places.truncate(self.places.len().saturating_sub((held.end - end) as usize));
        held.end = end;
    }

    pub fn purge(&mut self, upto: Mark) {
        let held = &mut self.facts.held;
        held.start = upto.index.saturating_add(1).clamp(held.start, held.end);
        self.places.drain(..self.places.len().saturating_sub((held.end - held.start) as usize));
        if self.facts.purged.as_ref().is_none_or(|purged| purged.index <= upto.index) {
            self.facts.purged = Some(upto);
        }
    }

    /// The address below which no entry is held.
    pub fn floor(&self) -> u64 {
        self.places.front().map_or(u64::MAX, |place| place.address)
    }

    /// Gives up the segments that end at or below an address. The newest always stays.
    pub fn retire(&mut self, floor: u64) -> Vec<Arc<Segment>> {
        let count =
            self.segments.partition_point(|segment| segment.base <= floor).saturating_sub(1);
        self.segments.drain(..count).collect()
    }
}
