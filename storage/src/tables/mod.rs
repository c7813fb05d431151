//! The state: one ordered key space. Commits land in memory, and checkpoints take them to sled.

mod base;
mod checkpoint;
mod db;
mod frozen;
mod home;
mod sift;

use std::{
    collections::BTreeMap,
    mem,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex, RwLock};
use serde::{Deserialize, Serialize};

pub use self::frozen::Frozen;
pub(crate) use self::{base::Base, home::Builds};
use self::{checkpoint::Replaced, frozen::Layer};
use crate::{Error, Log, Options, error::At, space::Space};

/// What a row in memory costs beyond its bytes.
const ROW_OVERHEAD: usize = 96;
/// Writes are held back once this many checkpoints' worth of changes wait.
const BACKLOG: usize = 3;

/// The last log entry that a state includes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub index: u64,
    pub time_ms: u64,
    /// The caller's own.
    pub meta: Bytes,
}

impl Position {
    /// The first index that a state does not include.
    pub fn next_index(position: Option<&Self>) -> u64 {
        position.map_or(0, |position| position.index.saturating_add(1))
    }
}

/// Changes that are committed together.
#[derive(Default)]
pub struct Batch(BTreeMap<Vec<u8>, Option<Bytes>>);

impl Batch {
    /// A value may have up to 64 MiB.
    pub fn put(&mut self, key: Vec<u8>, value: Bytes) {
        self.0.insert(key, Some(value));
    }

    pub fn delete(&mut self, key: Vec<u8>) {
        self.0.insert(key, None);
    }

    /// `Some(None)` if the batch deletes the key, `None` if it leaves it alone.
    pub fn get(&self, key: &[u8]) -> Option<Option<&Bytes>> {
        self.0.get(key).map(Option::as_ref)
    }
}

#[derive(Clone)]
pub struct Tables(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    checkpointer: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    state: RwLock<State>,
    /// Held by whoever writes to sled or replaces it.
    writing: Mutex<Replaced>,
    stopping: Mutex<bool>,
    wake: Condvar,
    builds: Arc<Builds>,
    space: Space,
    checkpoint_bytes: usize,
    checkpoint_delay: Duration,
    /// No checkpoint passes what this has synced. Scratch tables have none. Last, as it holds the
    /// folder's lock.
    log: Option<Log>,
}

#[derive(Default)]
struct State {
    /// Its position includes the active layer.
    cut: Frozen,
    active: Layer,
    /// An empty batch moves the position too.
    active_is_dirty: bool,
    dirty_since: Option<Instant>,
    closed: bool,
}

impl State {
    fn pending_bytes(&self) -> usize {
        self.active.bytes + self.cut.layer_bytes()
    }

    fn at(base: Option<Base>) -> Self {
        Self { cut: base.map(Frozen::of).unwrap_or_default(), ..Self::default() }
    }
}

impl Tables {
    pub(crate) fn start(
        options: &Options,
        builds: Arc<Builds>,
        base: Option<Base>,
        log: Option<Log>,
    ) -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            state: RwLock::new(State::at(base)),
            writing: Mutex::default(),
            stopping: Mutex::new(false),
            wake: Condvar::new(),
            builds,
            space: Space::new(options),
            checkpoint_bytes: options.checkpoint_bytes,
            checkpoint_delay: options.checkpoint_delay,
            log,
        });
        let own = shared.clone();
        let thread = thread::Builder::new()
            .name("nacre-checkpoint".into())
            .spawn(move || own.run())
            .at(&options.dir)?;
        Ok(Self(Arc::new(Handle { shared, checkpointer: Mutex::new(Some(thread)) })))
    }

    pub fn position(&self) -> Option<Position> {
        self.0.shared.state.read().cut.position()
    }

    /// Never waits for a checkpoint.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        let state = self.0.shared.state.read();
        if state.closed {
            return Err(Error::Closed);
        }
        if let Some(value) = state.active.rows.get(key).cloned().or_else(|| state.cut.changed(key))
        {
            return Ok(value);
        }
        let base = state.cut.base.clone();
        drop(state);
        frozen::stored(base.as_deref(), key)
    }

    /// Atomic, and only in memory.
    pub fn commit(&self, batch: Batch, position: Position) {
        let shared = &self.0.shared;
        let mut state = shared.state.write();
        let threshold = shared.threshold(&state);
        let was_small = state.active.bytes < threshold;
        for (key, value) in batch.0 {
            let fixed = ROW_OVERHEAD + key.len();
            state.active.bytes += fixed + value.as_ref().map_or(0, Bytes::len);
            if let Some(old) = state.active.rows.insert(key, value) {
                state.active.bytes -= fixed + old.map_or(0, |old| old.len());
            }
        }
        state.cut.position = Some(position);
        state.active_is_dirty = true;
        let first = state.dirty_since.is_none();
        state.dirty_since.get_or_insert_with(Instant::now);
        let grew_large = was_small && state.active.bytes >= threshold;
        drop(state);
        if first || grew_large {
            shared.wake();
        }
    }

    /// Too much waits for a checkpoint, and new writes should be held back.
    pub fn is_backlogged(&self) -> bool {
        let state = self.0.shared.state.read();
        state.pending_bytes() > BACKLOG * self.0.shared.threshold(&state)
    }

    /// Cheap. Commits and checkpoints go on, but sled frees no space while the cut lives.
    pub fn freeze(&self) -> Result<Frozen, Error> {
        let cut = self.0.shared.freeze()?;
        self.0.shared.wake();
        Ok(cut)
    }

    /// Takes what is committed to sled now, if the log has it, and returns that cut.
    pub fn checkpoint(&self) -> Result<Frozen, Error> {
        self.0.shared.checkpoint()
    }

    pub(crate) fn pending_bytes(&self) -> usize {
        self.0.shared.state.read().pending_bytes()
    }

    pub(crate) fn base(&self) -> Option<Arc<Base>> {
        self.0.shared.state.read().cut.base.clone()
    }

    pub(crate) fn builds(&self) -> &Arc<Builds> {
        &self.0.shared.builds
    }

    /// Swaps the whole state for a new build of sled, durably.
    pub(crate) fn replace(&self, base: Base) -> Result<(), Error> {
        let shared = &self.0.shared;
        let mut replaced = shared.writing.lock();
        if shared.state.read().closed {
            return Err(Error::Closed);
        }
        shared.builds.adopt(&base.db)?;
        let old = mem::replace(&mut *shared.state.write(), State::at(Some(base)));
        *replaced = Replaced::default();
        old.cut.base.map_or(Ok(()), |old| shared.builds.disown(&old.db))
    }

    /// Swaps sled for a new build of the same state, while commits and reads go on. `build` is told
    /// the position to reach, and checkpoints wait for it.
    pub(crate) fn renew<E: From<Error>>(
        &self,
        build: impl FnOnce(&Position) -> Result<Tables, E>,
    ) -> Result<(), E> {
        let shared = &self.0.shared;
        let mut replaced = shared.writing.lock();
        let cut = shared.freeze()?;
        let Some(position) = cut.position().filter(|position| shared.is_logged(position)) else {
            return Ok(());
        };
        let base = build(&position)?.checkpoint()?.base;
        let Some(base) =
            base.filter(|base| base.position.as_ref().is_some_and(|at| at.index == position.index))
        else {
            return Err(Error::Codec(format!(
                "the replay did not end at entry {}",
                position.index
            ))
            .into());
        };
        shared.builds.adopt(&base.db)?;
        shared.rebase(&cut, base);
        *replaced = Replaced::default();
        Ok(cut.base.map_or(Ok(()), |old| shared.builds.disown(&old.db))?)
    }

    pub(crate) fn close(&self) -> Result<(), Error> {
        self.0.stop();
        let result = match self.checkpoint() {
            // The log has it all, so these only give the next start more to do.
            Err(Error::Closed | Error::NoSpace { .. } | Error::BadTables(_)) => Ok(()),
            result => result.and_then(|cut| cut.base.map_or(Ok(()), |base| base.db.sync())),
        };
        let _writing = self.0.shared.writing.lock();
        let mut state = self.0.shared.state.write();
        let position = state.cut.position();
        *state = State {
            closed: true,
            cut: Frozen { position, ..Frozen::default() },
            ..State::default()
        };
        result
    }
}

impl Shared {
    /// The size of the changes that start a checkpoint. Each writes the whole directory, so with
    /// very many pages they come less often, and the cost of a write stays the same.
    fn threshold(&self, state: &State) -> usize {
        let directory = state.cut.base.as_ref().map_or(0, |base| base.directory.size as usize);
        self.checkpoint_bytes.max(4 * directory)
    }

    fn freeze(&self) -> Result<Frozen, Error> {
        let mut state = self.state.write();
        if state.closed {
            return Err(Error::Closed);
        }
        if mem::take(&mut state.active_is_dirty) {
            let layer = Arc::new(mem::take(&mut state.active));
            state.cut.layers.push(layer);
        }
        Ok(state.cut.clone())
    }

    fn wake(&self) {
        let _stopping = self.stopping.lock();
        self.wake.notify_one();
    }
}

impl Handle {
    fn stop(&self) {
        *self.shared.stopping.lock() = true;
        self.shared.wake.notify_one();
        if self.checkpointer.lock().take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the checkpoint thread panicked");
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.stop();
    }
}
