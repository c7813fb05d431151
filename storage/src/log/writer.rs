//! The one thread that writes the log: whatever arrived during a sync becomes the next group.

use std::{
    io, mem,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Done, Shared,
    files::Head,
    format::{Facts, Item},
};
use crate::{
    Error,
    disk::{Disk, unless_gone},
    error::At,
};

/// How long the log is idle before it is sealed.
const SEAL_AFTER: Duration = Duration::from_millis(100);
const FULL_DISK_RETRY: Duration = Duration::from_millis(200);
/// A buffer that one large group has stretched beyond this is given back.
const BUFFER_KEPT: usize = 1 << 20;

pub struct Writer {
    pub shared: Arc<Shared>,
    pub disk: Arc<dyn Disk>,
    pub dir: PathBuf,
    pub segment_bytes: u64,
    pub head: Head,
    /// No marker vouches yet for the last records.
    pub unsealed: bool,
}

#[derive(Default)]
struct Group {
    bytes: Vec<u8>,
    waiting: Vec<Done>,
    /// If the group fills its segment: the facts after it, for the next header.
    next_header: Option<Facts>,
    /// If the group purges: the address below which nothing is held after it.
    floor: Option<u64>,
}

impl Writer {
    pub fn run(mut self) -> Result<(), Error> {
        let mut group = Group::default();
        let mut result = Ok(());
        while result.is_ok() && self.take(&mut group) {
            result = self.write(&mut group);
        }
        // Only a restart, which reads what the disk really holds, can follow a failed write or
        // sync.
        let mut state = self.shared.state.lock();
        let (kind, reason) = match &result {
            Ok(()) => (io::ErrorKind::BrokenPipe, Error::Closed.to_string()),
            Err(error) => {
                tracing::error!(%error, "the log cannot be written, and takes no more writes until a restart");
                (io::ErrorKind::Other, format!("the log cannot be written: {error}"))
            }
        };
        state.stopped = Some((kind, reason.clone()));
        group.waiting.append(&mut state.waiting);
        drop(state);
        self.shared.synced.notify_all();
        group.waiting.into_iter().for_each(|done| done(Err(io::Error::new(kind, reason.clone()))));
        result
    }

    /// Waits for the next group. Returns false once the log is closing and sealed.
    fn take(&mut self, group: &mut Group) -> bool {
        let mut state = self.shared.state.lock();
        let mut seal_at = None;
        while state.buffer.is_empty() {
            let wants_seal = self.unsealed || state.commit_unsaved;
            if state.closing && !wants_seal {
                return false;
            }
            if !wants_seal {
                state.asleep = true;
                self.shared.work.wait(&mut state);
                state.asleep = false;
                continue;
            }
            let deadline = *seal_at.get_or_insert_with(|| Instant::now() + SEAL_AFTER);
            if state.closing || self.shared.work.wait_until(&mut state, deadline).timed_out() {
                break;
            }
        }
        self.unsealed = !state.buffer.is_empty();
        state.open_group();
        if mem::take(&mut state.commit_unsaved)
            && let Some(mark) = state.catalog.facts.committed.clone()
        {
            state.put(&Item::Committed { index: mark.index, data: &mark.data });
        }
        group.bytes.clear();
        group.bytes.shrink_to(BUFFER_KEPT);
        mem::swap(&mut group.bytes, &mut state.buffer);
        mem::swap(&mut group.waiting, &mut state.waiting);
        state.buffer_address += group.bytes.len() as u64;
        let fills_segment = self.head.size() + group.bytes.len() as u64 >= self.segment_bytes;
        group.next_header =
            (mem::take(&mut state.rolling) || fills_segment).then(|| state.catalog.facts.clone());
        group.floor =
            mem::take(&mut state.purging).then(|| state.catalog.floor().min(state.buffer_address));
        true
    }

    fn write(&mut self, group: &mut Group) -> Result<(), Error> {
        let grown = self.once_there_is_room(|| self.head.grow(group.bytes.len()))?;
        self.head.commit(&mut group.bytes, grown)?;
        self.shared.state.lock().note_synced(self.head.address);
        self.shared.synced.notify_all();
        group.waiting.drain(..).for_each(|done| done(Ok(())));
        if let Some(facts) = group.next_header.take() {
            self.start_segment(&facts)?;
        }
        let retired = group.floor.map(|floor| self.shared.state.lock().catalog.retire(floor));
        retired
            .iter()
            .flatten()
            .try_for_each(|segment| unless_gone(self.disk.remove(&segment.path)).at(&segment.path))
    }

    fn start_segment(&mut self, facts: &Facts) -> Result<(), Error> {
        let next = self.once_there_is_room(|| {
            Head::create(&*self.disk, &self.dir, self.head.address, facts.clone())
        })?;
        self.head.finish()?;
        self.shared.state.lock().catalog.segments.push_back(next.segment.clone());
        self.head = next;
        Ok(())
    }

    /// Writes already accepted wait out a full disk. `attempt` must not touch anything that the log
    /// holds.
    fn once_there_is_room<T>(&self, attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        let mut warned = false;
        loop {
            match attempt() {
                Err(Error::Io { path, cause })
                    if matches!(cause.kind(), StorageFull | QuotaExceeded)
                        && !self.shared.state.lock().closing =>
                {
                    if !mem::replace(&mut warned, true) {
                        tracing::error!(path = %path.display(), "the disk is full; the log waits for room");
                    }
                    std::thread::sleep(FULL_DISK_RETRY);
                }
                result => return result,
            }
        }
    }
}
