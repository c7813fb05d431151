//! What callers and the writer share: the catalog, the group being gathered and the newest entries.

use std::{collections::VecDeque, io};

use super::{
    Done, Entry,
    catalog::{Catalog, Place},
    format::{Item, MARKER_SIZE},
};

#[derive(Default)]
pub struct State {
    /// Includes what is not yet written.
    pub catalog: Catalog,
    /// The next group, and the address at which it will be written.
    pub buffer: Vec<u8>,
    pub buffer_address: u64,
    pub waiting: Vec<Done>,
    pub synced_address: u64,
    pub commit_unsaved: bool,
    /// The next group may let segments be deleted.
    pub purging: bool,
    /// The next group ends its segment.
    pub rolling: bool,
    pub tail: Tail,
    /// The writer waits with no timer running.
    pub asleep: bool,
    pub closing: bool,
    /// Why there is no writer.
    pub stopped: Option<(io::ErrorKind, String)>,
}

impl State {
    pub fn open_group(&mut self) {
        if self.buffer.is_empty() {
            self.buffer.resize(MARKER_SIZE, 0);
        }
    }

    pub fn put(&mut self, item: &Item) -> Place {
        self.open_group();
        let start = self.buffer.len();
        item.encode(&mut self.buffer);
        Place {
            address: self.buffer_address + start as u64,
            size: (self.buffer.len() - start) as u32,
        }
    }

    pub fn note_synced(&mut self, address: u64) {
        self.synced_address = address;
        while self.tail.bytes > self.tail.limit
            && self.tail.entries.front().is_some_and(|entry| self.is_synced(entry.index))
        {
            self.tail.pop(VecDeque::pop_front);
        }
    }

    pub fn is_synced(&self, index: u64) -> bool {
        match self.catalog.place(index) {
            Some(place) => place.address < self.synced_address,
            None => self.catalog.facts.purged.as_ref().is_some_and(|purged| index <= purged.index),
        }
    }

    /// Drops from the tail what the catalog no longer holds.
    pub fn trim_tail(&mut self) {
        let held = &self.catalog.facts.held;
        while self.tail.entries.front().is_some_and(|entry| entry.index < held.start) {
            self.tail.pop(VecDeque::pop_front);
        }
        while self.tail.entries.back().is_some_and(|entry| entry.index >= held.end) {
            self.tail.pop(VecDeque::pop_back);
        }
    }
}

/// The newest entries: all that are not synced, and more up to a limit.
#[derive(Default)]
pub struct Tail {
    entries: VecDeque<Entry>,
    bytes: usize,
    limit: usize,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn get(&self, index: u64) -> Option<&Entry> {
        self.entries.get(usize::try_from(index.checked_sub(self.entries.front()?.index)?).ok()?)
    }

    pub fn push(&mut self, entry: Entry) {
        self.bytes += weight(&entry);
        self.entries.push_back(entry);
    }

    fn pop(&mut self, end: fn(&mut VecDeque<Entry>) -> Option<Entry>) {
        self.bytes -= end(&mut self.entries).as_ref().map_or(0, weight);
    }
}

fn weight(entry: &Entry) -> usize {
    size_of::<Entry>() + entry.data.len()
}
