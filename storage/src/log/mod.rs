//! The log: the commit point of every write. It also keeps the node's id, its vote and the commit index.

mod catalog;
mod files;
mod format;
mod scan;
mod state;
mod writer;

use std::{
    io,
    ops::Range,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

pub(crate) use self::scan::Scan;
use self::{
    catalog::{Place, Segment},
    files::Head,
    format::{Facts, Item},
    state::{State, Tail},
    writer::Writer,
};
use crate::{
    Damage, Error, Options, disk,
    error::At,
    folder::{self, Lock},
    record,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub index: u64,
    pub time_ms: u64,
    pub data: Bytes,
}

/// An index with the caller's own name for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub index: u64,
    pub data: Bytes,
}

/// Called once the write is synced, in the order of submission, on the writer's thread. A write that is refused
/// outright hears so at once.
pub type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

/// Changes show at once. No call waits for the disk, except a read of old entries.
#[derive(Clone)]
pub struct Log(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    running: Mutex<Option<Running>>,
}

struct Running {
    writer: JoinHandle<Result<(), Error>>,
    _lock: Lock,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    work: Condvar,
    synced: Condvar,
}

impl Log {
    /// Starts writing where the scan ended, or makes a new log if it found none. The folder stays locked until closing.
    pub(crate) fn start(options: &Options, scan: Scan, lock: Lock) -> Result<Self, Error> {
        let (disk, dir) = (options.disk.clone(), options.dir.join(folder::LOG));
        let Scan { mut catalog, end, unused, .. } = scan;
        disk::prepare(&*disk, &dir)?;
        let head = match (catalog.segments.back(), &end) {
            (Some(newest), Some(end)) => {
                if let Some(previous) =
                    catalog.segments.iter().nth_back(1).filter(|_| end.address == newest.base)
                {
                    files::mark_continued(&*disk, previous, newest.base)?;
                }
                Head::resume(&*disk, &dir, newest.clone(), end)?
            }
            _ => {
                catalog.facts = Facts { node_id: disk::random().at(&dir)?, ..Facts::default() };
                let head = Head::create(&*disk, &dir, 0, catalog.facts.clone())?;
                catalog.segments.push_back(head.segment.clone());
                head
            }
        };
        unused.iter().try_for_each(|path| disk.remove(path).at(path))?;
        let state = State {
            catalog,
            buffer_address: head.address,
            synced_address: head.address,
            tail: Tail::new(options.tail_bytes),
            ..State::default()
        };
        let shared = Arc::new(Shared { state: Mutex::new(state), ..Shared::default() });
        let (segment_bytes, unsealed) = (options.segment_bytes, end.is_some());
        let writer = Writer { shared: shared.clone(), disk, dir, segment_bytes, head, unsealed };
        let writer = thread::Builder::new()
            .name("nacre-log".into())
            .spawn(|| writer.run())
            .at(&options.dir)?;
        Ok(Self(Arc::new(Handle {
            shared,
            running: Mutex::new(Some(Running { writer, _lock: lock })),
        })))
    }

    /// Random, and made when the log was.
    pub fn node_id(&self) -> u64 {
        self.state().catalog.facts.node_id
    }

    pub fn vote(&self) -> Option<Bytes> {
        self.state().catalog.facts.vote.clone()
    }

    pub fn committed(&self) -> Option<Mark> {
        self.state().catalog.facts.committed.clone()
    }

    pub fn purged(&self) -> Option<Mark> {
        self.state().catalog.facts.purged.clone()
    }

    pub fn last_index(&self) -> Option<u64> {
        self.held().next_back()
    }

    /// The indexes of the entries held.
    pub fn held(&self) -> Range<u64> {
        self.state().catalog.facts.held.clone()
    }

    pub fn save_vote(&self, vote: Bytes, done: Done) {
        self.submit(done, |state| {
            state.put(&Item::Vote(&vote));
            state.catalog.facts.vote = Some(vote);
            Ok(())
        });
    }

    /// Rides with the next group or seal.
    pub fn save_committed(&self, mark: Mark) {
        let mut state = self.state();
        state.catalog.facts.committed = Some(mark);
        state.commit_unsaved = true;
        if state.asleep {
            self.0.shared.work.notify_one();
        }
    }

    /// Indexes are consecutive, but an empty log may start anywhere.
    pub fn append(&self, entries: Vec<Entry>, done: Done) {
        self.submit(done, |state| {
            let consecutive =
                entries.windows(2).all(|pair| pair[0].index.checked_add(1) == Some(pair[1].index));
            if !consecutive
                || entries.first().is_some_and(|first| !state.catalog.accepts(first.index))
            {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    "these entries would leave a hole in the log",
                ));
            }
            for entry in entries {
                let place = state.put(&Item::entry(&entry));
                state.catalog.push(entry.index, place);
                state.tail.push(entry);
            }
            Ok(())
        });
    }

    /// Drops the entry at `index` and all later ones.
    pub fn truncate_from(&self, index: u64, done: Done) {
        self.submit(done, |state| {
            state.put(&Item::Truncate { from: index });
            state.catalog.truncate(index);
            state.trim_tail();
            Ok(())
        });
    }

    /// Drops the entries up to and including `upto`, which may lie beyond the last, and deletes whole segments.
    pub fn purge(&self, upto: Mark, done: Done) {
        self.submit(done, |state| {
            state.put(&Item::Purge { index: upto.index, data: &upto.data });
            state.catalog.purge(upto);
            state.trim_tail();
            state.purging = true;
            Ok(())
        });
    }

    /// The entries held in a range, from its start, while their records fit `max_bytes`; at least one if there is any.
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

    /// The size of the log from an entry on.
    pub(crate) fn bytes_from(&self, index: u64) -> u64 {
        let state = self.state();
        let place = state.catalog.place(index.max(state.catalog.facts.held.start));
        place.map_or(0, |place| state.buffer_address.saturating_sub(place.address))
    }

    /// Waits for an entry to be synced. False if the log does not hold it, has stopped, or takes too long.
    pub(crate) fn await_synced(&self, index: u64, patience: Duration) -> bool {
        let (mut state, deadline) = (self.state(), Instant::now() + patience);
        while !state.is_synced(index) {
            let coming = state.stopped.is_none() && state.catalog.facts.held.contains(&index);
            if !coming || self.0.shared.synced.wait_until(&mut state, deadline).timed_out() {
                return false;
            }
        }
        true
    }

    /// Writes what is pending, seals the log and unlocks the folder.
    pub(crate) fn close(&self) -> Result<(), Error> {
        self.0.close()
    }

    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.0.shared.state.lock()
    }

    fn submit(&self, done: Done, change: impl FnOnce(&mut State) -> io::Result<()>) {
        let mut state = self.state();
        let accepted = match &state.stopped {
            Some((kind, reason)) => Err(io::Error::new(*kind, reason.clone())),
            None => change(&mut state),
        };
        if accepted.is_err() {
            drop(state);
            return done(accepted);
        }
        state.open_group();
        state.waiting.push(done);
        drop(state);
        self.0.shared.work.notify_one();
    }
}

impl Handle {
    fn close(&self) -> Result<(), Error> {
        let mut running = self.running.lock();
        self.shared.state.lock().closing = true;
        self.shared.work.notify_one();
        match running.take() {
            // A callback may hold the last handle, and a thread cannot wait for itself.
            Some(running) if running.writer.thread().id() != thread::current().id() => {
                running.writer.join().unwrap_or(Err(Error::Closed))
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::warn!(%error, "the log was not sealed");
        }
    }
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
