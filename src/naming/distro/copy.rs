//! The claims of one run, exactly as they stood after a number of its changes.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use super::message::{Seq, batch};
use crate::model::{Address, ServiceKey, Set};
use crate::naming::claim::Holder;
use crate::naming::journal::{Record, State};
use crate::naming::timers::Uptime;

/// A peer that has missed more than this gets the whole copy.
const BACKLOG_BYTES: usize = 32 << 20;
const BACKLOG_MS: u64 = 30_000;

struct ById(Record);

impl ById {
    fn id(&self) -> (&Address, Holder, &ServiceKey) {
        (&self.0.instance.address, self.0.holder, &self.0.service)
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
    records: Set<ById>,
    /// The latest changes, up to `seq`.
    backlog: VecDeque<(Uptime, Record)>,
    backlog_bytes: usize,
}

impl Copy {
    pub fn new(seq: Seq, records: impl IntoIterator<Item = Record>) -> Self {
        Self { seq, records: records.into_iter().map(ById).collect(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().map(|it| &it.0)
    }

    /// The records that `newer` no longer has.
    pub fn missing_from<'a>(&'a self, newer: &'a Self) -> impl Iterator<Item = &'a Record> {
        self.records.difference(&newer.records).map(|it| &it.0)
    }

    pub fn apply(&mut self, change: Record) {
        self.backlog.clear();
        self.backlog_bytes = 0;
        self.change(change);
    }

    fn change(&mut self, change: Record) {
        self.seq += 1;
        match change.state {
            State::Dropped => drop(self.records.take(&ById(change))),
            _ => drop(self.records.replace(ById(change))),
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
