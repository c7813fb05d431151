//! The `sled` folder. Each build of sled has a numbered folder in it, so that a new one can replace
//! one in use.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use rustix::fs::FallocateFlags;

use super::{
    base::{Base, Page},
    db::Db,
};
use crate::{
    Damage, Error, archive,
    disk::{Disk, RealDisk, unless_gone},
    error::At,
    folder,
};

/// In a build that was finished.
const READY: &str = "ready";
/// In a build while it is being opened, since damage can make sled abort or hang.
const OPENING: &str = "opening";

/// In a build, to be deleted for the room that opening sled takes, so that a server can start and
/// serve reads on a disk that is full.
const RESERVE: &str = "reserve";
const RESERVE_BYTES: u64 = 2 << 20;

pub struct Builds {
    dir: PathBuf,
    next: AtomicU64,
    abandoned: AtomicBool,
}

impl Builds {
    pub fn new(data_dir: &Path) -> Result<Self, Error> {
        let dir = data_dir.join(folder::SLED);
        let next = numbered(&dir)?.last().map_or(1, |(number, _)| number + 1);
        Ok(Self { dir, next: next.into(), abandoned: false.into() })
    }

    /// The newest finished build.
    pub fn current(&self) -> Result<Option<PathBuf>, Error> {
        for (_, path) in numbered(&self.dir)?.into_iter().rev() {
            if path.join(READY).try_exists().at(&path)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Opens and checks the current build, and removes all others.
    pub fn open(&self) -> Result<Option<Base>, Error> {
        let current = self.current()?;
        for (_, path) in
            numbered(&self.dir)?.iter().filter(|(_, path)| Some(path) != current.as_ref())
        {
            folder::remove_tree(path)?;
        }
        let Some(path) = current else { return Ok(None) };
        let marker = path.join(OPENING);
        if marker.exists() {
            return Err(Error::BadTables(Damage::of(
                &path,
                "the last attempt to open it never finished",
            )));
        }
        unless_gone(fs::remove_file(path.join(RESERVE))).at(&path)?;
        fs::File::create(&marker).at(&marker)?;
        let base = Base::open(path.clone()).inspect(|_| reserve_room(&path));
        fs::remove_file(&marker).at(&marker)?;
        base.map(Some)
    }

    /// Opens and checks a copy of another folder's current build, since sled cannot be opened
    /// without writing to it.
    pub fn open_copy(&self, original: &Self) -> Result<Option<Base>, Error> {
        let Some(from) = original.current()? else { return Ok(None) };
        let to = self.next_path();
        copy_tree(&from, &to)?;
        Base::open(to).map(Some).map_err(|error| match error {
            Error::BadTables(damage) => Error::BadTables(Damage { path: from, ..damage }),
            other => other,
        })
    }

    /// Keeps the current build as evidence, in place of any kept before.
    pub fn set_aside(&self) -> Result<(), Error> {
        let Some(path) = self.current()? else { return Ok(()) };
        let aside = self.dir.with_extension("damaged");
        folder::remove_tree(&aside)?;
        fs::rename(&path, &aside).at(&path)
    }

    /// An empty sled, which is removed again unless it is adopted.
    pub fn create(&self) -> Result<Db, Error> {
        let path = self.next_path();
        RealDisk.create_dir(&path).at(&path)?;
        Db::open(path, false)
    }

    /// A new sled with an archive's rows.
    pub fn load(&self, archive: archive::Reader<impl Read>) -> Result<Base, Error> {
        let (db, mut pages) = (self.create()?, Vec::new());
        let summary = archive.blocks(|block, packed| {
            pages.push(Page { outline: block.outline(), extent: db.put(packed)? });
            self.go_on()
        })?;
        Base::commit(Arc::new(db), summary.position, pages)
    }

    /// Ends the loads and replays in progress, so that closing need not wait for them.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }

    pub fn go_on(&self) -> Result<(), Error> {
        if self.abandoned.load(Relaxed) { Err(Error::Closed) } else { Ok(()) }
    }

    /// Makes a build the current one.
    pub fn adopt(&self, db: &Db) -> Result<(), Error> {
        let path = &db.home.path;
        fs::File::create(path.join(READY)).and_then(|_| RealDisk.sync_dir(path)).at(path)?;
        db.home.keep.store(true, Relaxed);
        reserve_room(path);
        Ok(())
    }

    /// Gives up a build. Its folder goes with its last reader.
    pub fn disown(&self, db: &Db) -> Result<(), Error> {
        db.home.keep.store(false, Relaxed);
        unless_gone(fs::remove_file(db.home.path.join(READY))).at(&db.home.path)
    }

    fn next_path(&self) -> PathBuf {
        self.dir.join(self.next.fetch_add(1, Relaxed).to_string())
    }
}

fn reserve_room(build: &Path) {
    let allocate =
        |file| Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES)?);
    if let Err(error) = fs::File::create(build.join(RESERVE)).and_then(allocate) {
        tracing::debug!(%error, "no room is reserved for a start on a full disk");
    }
}

fn copy_tree(from: &Path, to: &Path) -> Result<(), Error> {
    if !from.is_dir() {
        return fs::copy(from, to).at(to).map(drop);
    }
    RealDisk.create_dir(to).at(to)?;
    let paths = RealDisk.list(from).at(from)?;
    paths
        .iter()
        .try_for_each(|path| copy_tree(path, &to.join(path.file_name().unwrap_or_default())))
}

fn numbered(dir: &Path) -> Result<Vec<(u64, PathBuf)>, Error> {
    let paths = RealDisk.list(dir).at(dir)?.into_iter();
    let mut builds: Vec<_> =
        paths.filter_map(|path| Some((path.file_name()?.to_str()?.parse().ok()?, path))).collect();
    builds.sort();
    Ok(builds)
}
