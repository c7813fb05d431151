//! The log: the commit point of every write. It also keeps the node's id, its vote and the commit
//! index.

mod catalog;
mod files;
mod format;
mod read;
mod salvage;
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

use self::{
    catalog::Catalog,
    files::Head,
    format::{Facts, Item},
    state::{State, Tail},
    writer::Writer,
};
pub(crate) use self::{salvage::salvage, scan::Scan};
use crate::{
    Error, Options, disk,
    error::At,
    folder::{self, Lock},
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

/// Called once the write is synced, in the order of submission, on the writer's thread. A write
/// that is refused outright hears so at once.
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
    /// Starts writing where the scan ended, or makes a new log if it found none. The folder stays
    /// locked until closing.
    pub(crate) fn start(options: &Options, scan: Scan, lock: Lock) -> Result<Self, Error> {
        let (disk, dir) = (options.disk.clone(), options.dir.join(folder::LOG));
        let Scan { mut catalog, end, .. } = scan;
        disk::prepare(&*disk, &dir)?;
        let head = match (catalog.segments.back(), &end) {
            (Some(newest), Some(end)) => {
                if let Some(previous) =
                    catalog.segments.iter().nth_back(1).filter(|_| end.address == newest.base)
                {
                    let file = disk.open(&previous.path, true).at(&previous.path)?;
                    files::mark_continued(&*file, previous, newest.base)?;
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

    /// A log that can only be read.
    pub(crate) fn stopped(catalog: Catalog) -> Self {
        let stopped = Some((io::ErrorKind::BrokenPipe, Error::Closed.to_string()));
        let state = Mutex::new(State { catalog, stopped, ..State::default() });
        Self(Arc::new(Handle {
            shared: Arc::new(Shared { state, ..Shared::default() }),
            running: Mutex::new(None),
        }))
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

    /// Drops the entries up to and including `upto`, which may lie beyond the last, and deletes
    /// whole segments.
    pub fn purge(&self, upto: Mark, done: Done) {
        self.submit(done, |state| {
            state.put(&Item::Purge { index: upto.index, data: &upto.data });
            state.catalog.purge(upto);
            state.trim_tail();
            state.purging = true;
            Ok(())
        });
    }

    /// Starts a new segment, so that purging the entries held now deletes every older one.
    pub(crate) fn roll(&self, done: Done) {
        self.submit(done, |state| {
            (state.rolling, state.purging) = (true, true);
            Ok(())
        });
    }

    /// Submits a write and waits until it is synced.
    pub fn wait(&self, write: impl FnOnce(&Self, Done)) -> io::Result<()> {
        let (sender, receiver) = std::sync::mpsc::channel();
        write(self, Box::new(move |result| drop(sender.send(result))));
        receiver.recv().map_err(|_| Error::Closed)?
    }

    /// The size of the log from an entry on.
    pub(crate) fn bytes_from(&self, index: u64) -> u64 {
        let state = self.state();
        let place = state.catalog.place(index.max(state.catalog.facts.held.start));
        place.map_or(0, |place| state.buffer_address.saturating_sub(place.address))
    }

    /// Waits for an entry to be synced. False if the log does not hold it, has stopped, or takes
    /// too long.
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
