use std::{
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    Error, Log, Options, SnapshotFile, Tables,
    disk::Draft,
    error::At,
    folder, recovery,
    snapshots::{self, Snapshots},
    space::{SLED_OVERHEAD, Space},
};

/// A data folder, open and locked. Its threads stop when the last handle on it, its log or its
/// tables is dropped.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub options: Options,
    tables: Tables,
    log: Log,
    pub space: Space,
    /// Held while a snapshot is written, installed or replayed from.
    pub snapshots: Mutex<Snapshots>,
    /// A copy for callers that must not wait for that.
    pub kept: Mutex<Kept>,
}

#[derive(Default)]
pub(crate) struct Kept {
    pub files: Vec<SnapshotFile>,
    purgeable_index: Option<u64>,
    /// The log before this index has rotted, and is to be purged behind a new snapshot.
    pub rotten_before: u64,
    /// The time of the newest snapshot, or without one of the first state seen.
    age_from_ms: u64,
    /// A snapshot has rotted, and another is to take its place.
    pub one_short: bool,
}

impl Store {
    /// Creates or locks the folder, checks sled, and rebuilds it from the newest good snapshot if
    /// need be. The caller replays the log entries after `tables().position()`.
    pub fn open(options: Options) -> Result<Self, Error> {
        let parts = recovery::open(&options)?;
        Self::assemble(options, parts)
    }

    pub(crate) fn assemble(
        options: Options,
        (log, tables, snapshots): (Log, Tables, Snapshots),
    ) -> Result<Self, Error> {
        let (space, snapshots) = (Space::new(&options), Mutex::new(snapshots));
        let store = Self(Arc::new(Inner {
            options,
            tables,
            log,
            space,
            snapshots,
            kept: Mutex::default(),
        }));
        store.prune(&mut store.0.snapshots.lock())?;
        Ok(store)
    }

    pub fn log(&self) -> &Log {
        &self.0.log
    }

    pub fn tables(&self) -> &Tables {
        &self.0.tables
    }

    /// Fails when a write would eat into the room that a checkpoint and a snapshot need. Cheap.
    pub fn check_space(&self) -> Result<(), Error> {
        self.0.space.require(self.reserve())
    }

    pub(crate) fn reserve(&self) -> u64 {
        let stored = self.tables().base().map_or(0, |base| base.packed_bytes);
        let pending = self.tables().pending_bytes() as u64;
        self.0.options.reserve_bytes + stored + SLED_OVERHEAD * pending
    }

    /// Whether a snapshot is due and there is room for it. One is due when the log since the last
    /// has grown as large as the state or has grown old, and when damage has been found. Cheap.
    pub fn wants_snapshot(&self) -> bool {
        let (options, floor) = (&self.0.options, self.floor());
        let Some(position) = self.tables().position() else { return false };
        let (packed, unpacked) =
            self.tables().base().map_or((0, 0), |base| (base.packed_bytes, base.unpacked_bytes));
        let mut kept = self.0.kept.lock();
        let covered = kept.files.last().map_or(0, SnapshotFile::next_index);
        if kept.age_from_ms == 0 {
            kept.age_from_ms = position.time_ms;
        }
        let age = Duration::from_millis(position.time_ms.saturating_sub(kept.age_from_ms));
        let large = self.log().bytes_from(covered) >= unpacked.max(options.snapshot_bytes);
        let due = kept.one_short
            || (covered <= position.index
                && (covered < floor || large || age >= options.snapshot_age));
        drop(kept);
        due && self.0.space.require(packed + self.tables().pending_bytes() as u64).is_ok()
    }

    /// Writes, syncs and reads back a snapshot of all that is committed, then drops those past
    /// retention. Blocks.
    pub fn write_snapshot(&self) -> Result<SnapshotFile, Error> {
        let mut snapshots = self.0.snapshots.lock();
        // With a checkpoint first, the snapshot only copies pages, and sled is not behind it at the
        // next start.
        let cut = self.tables().checkpoint().or_else(|error| {
            tracing::warn!(%error, "taking a snapshot without a checkpoint");
            self.tables().freeze()
        })?;
        let disk = &*self.0.options.disk;
        let mut draft = Draft::create(disk, &snapshots.dir)?;
        let path = draft.path.clone();
        cut.write_archive(&mut draft, &path)?;
        drop(cut);
        draft.file.sync().at(&path)?;
        let summary = snapshots::read(disk, &path)?.verify()?;
        let file = snapshots.publish(draft, summary.position)?;
        self.0.kept.lock().one_short = false;
        self.prune(&mut snapshots)?;
        Ok(file)
    }

    pub fn newest_snapshot(&self) -> Option<SnapshotFile> {
        self.0.kept.lock().files.last().cloned()
    }

    /// Verifies an archive, keeps it as the newest snapshot and replaces the tables with it. A bad
    /// one changes nothing. Blocks.
    pub fn install_snapshot(&self, archive: impl Read) -> Result<SnapshotFile, Error> {
        self.install(|draft, path| {
            let mut out = io::BufWriter::with_capacity(256 << 10, draft);
            io::copy(&mut { archive }, &mut out).and_then(|_| out.flush()).at(path)
        })
    }

    pub(crate) fn install(
        &self,
        fill: impl FnOnce(&mut Draft, &Path) -> Result<(), Error>,
    ) -> Result<SnapshotFile, Error> {
        let disk = &*self.0.options.disk;
        let mut draft = Draft::create(disk, &self.0.options.dir.join(folder::SNAPSHOTS))?;
        let path = draft.path.clone();
        fill(&mut draft, &path)?;
        let mut snapshots = self.0.snapshots.lock();
        let base = self.tables().builds().load(snapshots::read(disk, &path)?)?;
        // In this order, a crash in between leaves a snapshot ahead of sled, which the next start
        // loads.
        let file = snapshots.publish(draft, base.position.clone())?;
        self.tables().replace(base)?;
        self.prune(&mut snapshots)?;
        Ok(file)
    }

    /// The log up to and including this index is needed by no snapshot that is kept.
    pub fn purgeable_index(&self) -> Option<u64> {
        self.0.kept.lock().purgeable_index
    }

    /// Checkpoints, seals the log and unlocks the folder.
    pub fn close(&self) -> Result<(), Error> {
        self.tables().builds().abandon();
        let _snapshots = self.0.snapshots.lock();
        let tables = self.tables().close();
        self.log().close().and(tables)
    }

    /// The first index from which the log can be replayed.
    pub(crate) fn floor(&self) -> u64 {
        recovery::floor(self.log().purged().as_ref()).max(self.0.kept.lock().rotten_before)
    }

    /// Applies retention, and tells callers what is left.
    pub(crate) fn prune(&self, snapshots: &mut Snapshots) -> Result<(), Error> {
        let purgeable = snapshots.prune(&self.0.options, self.log(), self.floor());
        let mut kept = self.0.kept.lock();
        kept.files.clone_from(&snapshots.files);
        kept.purgeable_index = *purgeable.as_ref().unwrap_or(&None);
        if let Some(position) = snapshots.files.last().and_then(|file| file.position.as_ref()) {
            kept.age_from_ms = position.time_ms;
        }
        purgeable.map(drop)
    }
}
