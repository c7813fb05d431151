//! Everything that touches sled. It stores extents: byte strings that are written once, under ids
//! that only rise.

use std::{
    fs, io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{Damage, Error, error::At, folder};

/// A sled leaf holds up to 17 values, and above 128 KiB becomes a file of its own that is never
/// synced and freed late.
const CHUNK: usize = 7400;
const FILE: &str = "db";
const ROOT_KEY: &[u8] = b"root";
const CACHE_BYTES: u64 = 1 << 20;
/// sled's threads let go of its file a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// A byte string in sled, cut into chunks with consecutive ids.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub id: u64,
    pub size: u32,
    /// Over the id and the bytes. It is kept by whoever points here, so a stale or misplaced value
    /// fails too.
    crc: u32,
}

impl Extent {
    pub fn ids(&self) -> std::ops::Range<u64> {
        self.id..self.id + (self.size as usize).div_ceil(CHUNK) as u64
    }
}

pub struct Db {
    tree: sled::Db,
    next_id: AtomicU64,
    /// A read or a write has failed, so this sled must be replaced.
    faulty: AtomicBool,
    /// See `nudge_cache`.
    nudged: [AtomicU64; 16],
    /// After `tree`, so that sled is dropped first.
    pub home: Home,
}

/// sled's folder, which goes with its last user unless it is marked to be kept.
pub struct Home {
    pub path: PathBuf,
    pub keep: AtomicBool,
}

impl Drop for Home {
    fn drop(&mut self) {
        if !self.keep.load(Relaxed)
            && let Err(error) = folder::remove_tree(&self.path)
        {
            tracing::warn!(%error, "cannot remove a sled folder that is no longer used");
        }
    }
}

impl Db {
    pub fn open(path: PathBuf, keep: bool) -> Result<Self, Error> {
        let home = Home { path, keep: keep.into() };
        // No flusher thread: a panic on one of sled's own threads would poison every later use.
        let config =
            sled::Config::new().path(&home.path).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let deadline = Instant::now() + LOCK_PATIENCE;
        let tree = loop {
            let opened = guarded(&home.path, || match config.open() {
                Err(sled::Error::Io(error))
                    if error.to_string().contains("could not acquire lock") =>
                {
                    Ok(None)
                }
                result => result.map(Some),
            });
            match opened? {
                Some(tree) => break tree,
                None if Instant::now() > deadline => return Err(Error::Locked(home.path.clone())),
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        Ok(Self {
            tree,
            next_id: 0.into(),
            faulty: false.into(),
            nudged: std::array::from_fn(|_| u64::MAX.into()),
            home,
        })
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Extent, Error> {
        let id = self.next_id.fetch_add(bytes.len().div_ceil(CHUNK) as u64, Relaxed);
        self.guarded(|| {
            (id..).zip(bytes.chunks(CHUNK)).try_for_each(|(id, chunk)| {
                self.tree.insert(id.to_be_bytes(), chunk)?;
                self.nudge_cache(id)
            })
        })?;
        Ok(Extent { id, size: bytes.len() as u32, crc: checksum(id, bytes) })
    }

    pub fn get(&self, extent: Extent) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(extent.size as usize);
        self.guarded(|| {
            extent.ids().try_for_each(|id| {
                bytes.extend_from_slice(
                    self.tree.get(id.to_be_bytes())?.as_deref().unwrap_or_default(),
                );
                self.nudge_cache(id)
            })
        })?;
        if bytes.len() != extent.size as usize || checksum(extent.id, &bytes) != extent.crc {
            return Err(
                self.damaged(format_args!("value {} is missing or fails its checksum", extent.id))
            );
        }
        Ok(bytes)
    }

    pub fn remove(&self, ids: impl IntoIterator<Item = u64>) -> Result<(), Error> {
        self.guarded(|| {
            ids.into_iter().try_for_each(|id| {
                self.tree.remove(id.to_be_bytes())?;
                self.nudge_cache(id)
            })
        })
    }

    /// Removes what an interrupted checkpoint left behind: every chunk but these, which are sorted.
    pub fn retain(&self, live: &[u64]) -> Result<(), Error> {
        let mut strays = Vec::new();
        self.guarded(|| {
            self.tree.iter().keys().try_for_each(|key| {
                let Ok(id) = key?.as_ref().try_into().map(u64::from_be_bytes) else {
                    return Ok(());
                };
                strays.extend(live.binary_search(&id).is_err().then_some(id));
                self.nudge_cache(id)
            })
        })?;
        self.next_id.store(live.last().max(strays.last()).map_or(0, |id| id + 1), Relaxed);
        self.remove(strays)
    }

    pub fn root(&self) -> Result<Vec<u8>, Error> {
        let root = self.guarded(|| self.tree.get(ROOT_KEY))?;
        root.map(|root| root.to_vec()).ok_or_else(|| self.damaged("its root is missing"))
    }

    /// The one write that makes a checkpoint count.
    pub fn set_root(&self, root: &[u8]) -> Result<(), Error> {
        self.guarded(|| self.tree.insert(ROOT_KEY, root))?;
        self.sync()
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.guarded(|| self.tree.flush())?;
        // sled's flush reaches neither the device's cache nor the file's size.
        self.file()?.sync_data().map_err(|error| self.damaged(error))
    }

    /// Fails if sled's file has been deleted, which sled itself would not notice.
    pub fn file(&self) -> Result<fs::File, Error> {
        let path = self.home.path.join(FILE);
        match fs::File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(self.damaged("its file is gone"))
            }
            result => result.at(&path),
        }
    }

    pub fn is_faulty(&self) -> bool {
        self.faulty.load(Relaxed)
    }

    pub fn damaged(&self, what: impl std::fmt::Display) -> Error {
        self.faulty.store(true, Relaxed);
        Error::BadTables(Damage::of(&self.home.path, what))
    }

    /// sled evicts only once one of its 256 cache shards has counted 64 accesses, so up to 16,000
    /// leaves would stay in memory whatever the cache's size. Reading a key again when we come to a
    /// new leaf brings the eviction forward.
    fn nudge_cache(&self, id: u64) -> sled::Result<()> {
        const IDS_IN_A_LEAF: u64 = 8;
        const ACCESSES: usize = 24;
        let leaf = id / IDS_IN_A_LEAF;
        if self.nudged[leaf as usize % self.nudged.len()].swap(leaf, Relaxed) == leaf {
            return Ok(());
        }
        (0..ACCESSES).try_for_each(|_| self.tree.contains_key(id.to_be_bytes()).map(drop))
    }

    fn guarded<T>(&self, call: impl FnOnce() -> sled::Result<T>) -> Result<T, Error> {
        guarded(&self.home.path, call).inspect_err(|_| self.faulty.store(true, Relaxed))
    }
}

/// sled meets damage with an error or a panic. A fault of the surroundings is not damage, and a
/// rebuild would not help.
fn guarded<T>(path: &Path, call: impl FnOnce() -> sled::Result<T>) -> Result<T, Error> {
    use io::ErrorKind::{
        OutOfMemory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
    };
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(cause)))
            if matches!(
                cause.kind(),
                PermissionDenied | StorageFull | QuotaExceeded | ReadOnlyFilesystem | OutOfMemory
            ) =>
        {
            Err(cause).at(path)
        }
        Ok(Err(error)) => Err(Error::BadTables(Damage::of(path, error))),
        Err(_) => Err(Error::BadTables(Damage::of(path, "sled cannot make sense of its file"))),
    }
}

fn checksum(id: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&id.to_be_bytes());
    hasher.update(bytes);
    hasher.finalize()
}
