use std::{
    io::{self, Read, Write},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    Error, Log, Options, Position, SnapshotFile, Tables,
    disk::Draft,
    error::At,
    folder, recovery,
    snapshots::{self, Snapshots},
    space::{SLED_OVERHEAD, Space},
    tables::Base,
};

/// A data folder, open and locked. Its threads stop when the last handle on it, its log or its tables is dropped.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    options: Options,
    tables: Tables,
    log: Log,
    space: Space,
    /// Held while a snapshot is written or installed.
    snapshots: Mutex<Snapshots>,
    /// A copy for callers that must not wait for that.
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    files: Vec<SnapshotFile>,
    purgeable_index: Option<u64>,
}

impl Store {
    /// Creates or locks the folder, checks sled, and rebuilds it from the newest good snapshot if need be. The caller
    /// replays the log entries after `tables().position()`.
    pub fn open(options: Options) -> Result<Self, Error> {
        let (log, tables, snapshots) = recovery::open(&options)?;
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
        let stored = self.tables().base().map_or(0, |base| base.packed_bytes);
        let pending = self.tables().pending_bytes() as u64;
        self.0.space.require(self.0.options.reserve_bytes + stored + SLED_OVERHEAD * pending)
    }

    /// Whether the log has grown by the size of the state since the newest snapshot, and there is room for another.
    pub fn wants_snapshot(&self) -> bool {
        let covered = self.0.kept.lock().files.last().map_or(0, SnapshotFile::next_index);
        let (packed, unpacked) =
            self.tables().base().map_or((0, 0), |base| (base.packed_bytes, base.unpacked_bytes));
        let due = covered < self.floor()
            || self.log().bytes_from(covered) >= unpacked.max(self.0.options.snapshot_bytes);
        due && covered < Position::next_index(self.tables().position().as_ref())
            && self.0.space.require(packed + self.tables().pending_bytes() as u64).is_ok()
    }

    /// Writes, syncs and reads back a snapshot of all that is committed, then drops those past retention. Blocks.
    pub fn write_snapshot(&self) -> Result<SnapshotFile, Error> {
        let mut snapshots = self.0.snapshots.lock();
        // With a checkpoint first, the snapshot only copies pages, and sled is not behind it at the next start.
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
        self.prune(&mut snapshots)?;
        Ok(file)
    }

    pub fn newest_snapshot(&self) -> Option<SnapshotFile> {
        self.0.kept.lock().files.last().cloned()
    }

    /// Verifies an archive, keeps it as the newest snapshot and replaces the tables with it. A bad one changes nothing.
    /// Blocks.
    pub fn install_snapshot(&self, archive: impl Read) -> Result<SnapshotFile, Error> {
        let disk = &*self.0.options.disk;
        let mut draft = Draft::create(disk, &self.0.options.dir.join(folder::SNAPSHOTS))?;
        let path = draft.path.clone();
        let mut out = io::BufWriter::with_capacity(256 << 10, &mut draft);
        io::copy(&mut { archive }, &mut out).and_then(|_| out.flush()).at(&path)?;
        drop(out);
        let mut snapshots = self.0.snapshots.lock();
        let base = Base::load(self.tables().builds().create()?, snapshots::read(disk, &path)?)?;
        // In this order, a crash in between leaves a snapshot ahead of sled, which the next start loads.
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
        let _snapshots = self.0.snapshots.lock();
        let tables = self.tables().close();
        self.log().close().and(tables)
    }

    fn floor(&self) -> u64 {
        recovery::floor(self.log().purged().as_ref())
    }

    fn prune(&self, snapshots: &mut Snapshots) -> Result<(), Error> {
        let purgeable = snapshots.prune(&self.0.options, self.log(), self.floor());
        let purgeable_index = *purgeable.as_ref().unwrap_or(&None);
        *self.0.kept.lock() = Kept { files: snapshots.files.clone(), purgeable_index };
        purgeable.map(drop)
    }
}
