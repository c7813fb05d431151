//! The claims of one run, exactly as they stood after a number of its changes.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::message::{Seq, batch};
use crate::model::{Address, Instance, ServiceKey, Set};
use crate::naming::claim::Holder;
use crate::naming::journal::{Record, State};
use crate::naming::timers::Uptime;

/// A peer that has missed more than this gets the whole copy.
const BACKLOG_BYTES: usize = 32 << 20;
const BACKLOG_MS: u64 = 30_000;

/// A record without its state, which would take a fifth of the room.
struct ById {
    service: ServiceKey,
    holder: Holder,
    time: u64,
    instance: Arc<Instance>,
}

impl ById {
    fn id(&self) -> (&Address, Holder, &ServiceKey) {
        (&self.instance.address, self.holder, &self.service)
    }

    fn record(&self, state: State) -> Record {
        let (service, instance) = (self.service.clone(), self.instance.clone());
        Record { service, holder: self.holder, time: self.time, instance, state }
    }
}

impl PartialEq for ById {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for ById {}

impl Hash for ById {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

#[derive(Default)]
pub struct Copy {
    pub seq: Seq,
    held: Set<ById>,
    withdrawn: Set<ById>,
    /// The latest changes, up to `seq`.
    backlog: VecDeque<(Uptime, Record)>,
    backlog_bytes: usize,
}

impl Copy {
    pub fn new(seq: Seq, records: Vec<Record>) -> Self {
        let mut copy = Self { seq, ..Self::default() };
        copy.held.reserve(records.len());
        records.into_iter().for_each(|record| copy.put(record));
        copy
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.withdrawn.is_empty()
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.entries().map(|(entry, state)| entry.record(state))
    }

    /// The records that `newer` no longer has.
    pub fn missing_from(&self, newer: &Self) -> impl Iterator<Item = Record> {
        let is_kept = |entry: &ById| newer.held.contains(entry) || newer.withdrawn.contains(entry);
        let missing = self.entries().filter(move |(entry, _)| !is_kept(entry));
        missing.map(|(entry, state)| entry.record(state))
    }

    fn entries(&self) -> impl Iterator<Item = (&ById, State)> {
        let held = self.held.iter().map(|entry| (entry, State::Held));
        held.chain(self.withdrawn.iter().map(|entry| (entry, State::Withdrawn)))
    }

    pub fn apply(&mut self, change: Record) {
        self.backlog.clear();
        self.backlog_bytes = 0;
        self.change(change);
    }

    fn change(&mut self, change: Record) {
        self.seq += 1;
        self.put(change);
    }

    fn put(&mut self, Record { service, holder, time, instance, state }: Record) {
        let entry = ById { service, holder, time, instance };
        if state != State::Held {
            self.held.remove(&entry);
        }
        if state != State::Withdrawn && !self.withdrawn.is_empty() {
            self.withdrawn.remove(&entry);
        }
        match state {
            State::Held => drop(self.held.replace(entry)),
            State::Withdrawn => drop(self.withdrawn.replace(entry)),
            State::Dropped => {}
        }
    }

    /// Applies a change, and keeps it for peers that miss it.
    pub fn apply_and_keep(&mut self, change: Record, now: Uptime) {
        self.backlog_bytes += change.weight();
        self.backlog.push_back((now, change.clone()));
        self.change(change);
        self.trim(now);
    }

    pub fn trim(&mut self, now: Uptime) {
        while let Some((at, change)) = self.backlog.front()
            && (self.backlog_bytes > BACKLOG_BYTES || at + BACKLOG_MS < now)
        {
            self.backlog_bytes -= change.weight();
            self.backlog.pop_front();
        }
        if self.backlog.is_empty() {
            self.backlog.shrink_to_fit();
        }
    }

    /// The next batch of changes, if the backlog reaches back that far.
    pub fn changes_after(&self, have: Seq) -> Option<Vec<Record>> {
        let missed = usize::try_from(self.seq.checked_sub(have)?).ok()?;
        let start = self.backlog.len().checked_sub(missed)?;
        Some(batch(&mut self.backlog.range(start..).map(|(_, change)| change.clone())))
    }
}
