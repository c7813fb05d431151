//! Moves committed changes into sled, off the commit path.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use super::{
    Frozen, Position, Shared,
    base::{Base, Page},
    db::Extent,
    frozen::Step,
};
use crate::{Error, space::SLED_OVERHEAD};

const SYNC_PATIENCE: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Each cut that is taken starts a layer, and each layer slows reads.
const MAX_LAYERS: usize = 32;
/// sled grows by whole segments.
const SLED_STEP: u64 = 2 << 20;

/// Pages that checkpoints have replaced, oldest first, each with the last state that uses them.
#[derive(Default)]
pub struct Replaced(VecDeque<(Weak<Base>, Vec<Extent>)>);

impl Replaced {
    /// Removes the pages that no reader can reach any more.
    fn sweep(&mut self, current: &Base) -> Result<(), Error> {
        let mut ids = Vec::new();
        while let Some((_, extents)) = self.0.pop_front_if(|(base, _)| base.strong_count() == 0) {
            ids.extend(extents.iter().flat_map(Extent::ids));
        }
        ids.sort_unstable();
        current.db.remove(ids)
    }
}

impl Shared {
    /// The body of the checkpoint thread.
    pub(super) fn run(&self) {
        let mut last_error = None;
        while self.await_due() {
            let outcome = self.checkpoint();
            let error = outcome.as_ref().err().map(std::mem::discriminant);
            if let Err(cause) = &outcome
                && error != last_error
            {
                tracing::error!(error = %cause, "a checkpoint failed; its changes are safe in the log");
            }
            last_error = error;
            if !outcome.is_ok_and(|cut| cut.layers.is_empty()) {
                let mut stopping = self.stopping.lock();
                self.wake.wait_while_for(&mut stopping, |stopping| !*stopping, RETRY_AFTER);
            }
        }
    }

    fn await_due(&self) -> bool {
        let mut stopping = self.stopping.lock();
        while !*stopping {
            let state = self.state.read();
            let large = state.pending_bytes() >= self.threshold(&state)
                || state.cut.layers.len() >= MAX_LAYERS;
            let deadline = state.dirty_since.map(|since| since + self.checkpoint_delay);
            drop(state);
            match deadline {
                Some(deadline) if large || deadline <= Instant::now() => return true,
                Some(deadline) => drop(self.wake.wait_until(&mut stopping, deadline)),
                None => self.wake.wait(&mut stopping),
            }
        }
        false
    }

    /// Writes all that is committed, and returns that cut. It keeps its layers if the log has not
    /// synced that far.
    pub(super) fn checkpoint(&self) -> Result<Frozen, Error> {
        let mut replaced = self.writing.lock();
        let cut = self.freeze()?;
        let Some(position) = cut.position().filter(|_| !cut.layers.is_empty()) else {
            return Ok(cut);
        };
        if !self.is_logged(&position) {
            return Ok(cut);
        }
        // A failed write would stick to sled and fail its reads too, so it is better not to start.
        self.space.require(SLED_STEP + SLED_OVERHEAD * cut.layer_bytes() as u64)?;
        let base = Arc::new(self.write(&cut, &mut replaced)?);
        self.rebase(&cut, base.clone());
        drop(cut);
        replaced.sweep(&base)?;
        Ok(Frozen { base: Some(base), layers: Vec::new(), position: Some(position) })
    }

    /// Puts a base in place of a cut that it equals. The caller holds `writing`.
    pub(super) fn rebase(&self, cut: &Frozen, base: Arc<Base>) {
        let mut state = self.state.write();
        state.cut.base = Some(base);
        state.cut.layers.drain(..cut.layers.len());
        let clean = state.cut.layers.is_empty() && !state.active_is_dirty;
        state.dirty_since = (!clean).then(Instant::now);
    }

    /// Whether the log has synced a position, after a short wait if need be.
    pub(super) fn is_logged(&self, position: &Position) -> bool {
        self.log.as_ref().is_none_or(|log| log.await_synced(position.index, SYNC_PATIENCE))
    }

    fn write(&self, cut: &Frozen, replaced: &mut Replaced) -> Result<Base, Error> {
        let db = match &cut.base {
            Some(base) if base.db.is_faulty() => {
                return Err(base.db.damaged("a read or a write has failed"));
            }
            Some(base) => base.db.clone(),
            None => Arc::new(self.builds.create()?),
        };
        let (mut pages, mut dropped) = (Vec::new(), Vec::new());
        cut.lay_out(|step| {
            match step {
                Step::Keep(_, page) => pages.push(page.clone()),
                Step::Drop(page) => dropped.push(page.extent),
                Step::Add(outline, packed) => {
                    pages.push(Page { outline, extent: db.put(&packed)? })
                }
            }
            Ok(())
        })?;
        pages.shrink_to_fit();
        let base = Base::commit(db, cut.position(), pages)?;
        match &cut.base {
            Some(old) => {
                dropped.push(old.directory);
                replaced.0.push_back((Arc::downgrade(old), dropped));
            }
            None if self.log.is_some() => self.builds.adopt(&base.db)?,
            None => {}
        }
        Ok(base)
    }
}
