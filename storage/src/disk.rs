//! The file layer under the log and the snapshots. Tests put one here that loses what was not
//! synced.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::error::{At, Error};

pub trait Disk: Send + Sync {
    /// Creates a private folder and its parents, durably. It may exist already.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;
    /// The paths in a folder, in any order; none if it does not exist.
    fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>>;
    /// Makes earlier creations, renames and removals in a folder durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// Creates an empty private file, in place of any other.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    fn open(&self, path: &Path, writable: bool) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn free_bytes(&self, dir: &Path) -> io::Result<u64>;
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer` or fails.
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Asks that the next reads come from the device rather than from memory.
    fn drop_cache(&self) -> io::Result<()> {
        Ok(())
    }
}

pub struct RealDisk;

impl Disk for RealDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        let Some(parent) = dir.parent().filter(|_| !dir.is_dir()) else { return Ok(()) };
        self.create_dir(parent)?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        self.sync_dir(parent)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>> {
        match fs::read_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect(),
        }
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(dir)?.sync_all()
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(
            fs::File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(path)?,
        ))
    }

    fn open(&self, path: &Path, writable: bool) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(fs::File::options().read(true).write(writable).open(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn free_bytes(&self, dir: &Path) -> io::Result<u64> {
        let stats = rustix::fs::statvfs(dir)?;
        Ok(stats.f_bavail.saturating_mul(stats.f_frsize))
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    #[cfg(target_os = "linux")]
    fn drop_cache(&self) -> io::Result<()> {
        Ok(rustix::fs::fadvise(self, 0, None, rustix::fs::Advice::DontNeed)?)
    }
}

/// Reads a file from start to end.
pub(crate) struct Cursor {
    pub file: Arc<dyn File>,
    offset: u64,
    pub size: u64,
}

impl Cursor {
    pub fn open(disk: &dyn Disk, path: &Path) -> Result<Self, Error> {
        let file = disk.open(path, false).at(path)?;
        Ok(Self { size: file.size().at(path)?, file, offset: 0 })
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.size - self.offset).min(buffer.len() as u64) as usize;
        self.file.read(self.offset, &mut buffer[..count])?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// The extension of a file that is still being written.
pub(crate) const DRAFT: &str = "tmp";
pub(crate) const DRAFT_PREFIX: &str = "nacre-unfinished-";

/// A file written under a temporary name, which goes away unless it is published.
pub(crate) struct Draft<'a> {
    disk: &'a dyn Disk,
    pub path: PathBuf,
    pub file: Arc<dyn File>,
    pub size: u64,
    synced: u64,
    published: bool,
}

impl<'a> Draft<'a> {
    /// A large file is synced as it grows, because one long sync would hold up the log's.
    const SYNC_EVERY: u64 = 1 << 20;

    pub fn create(disk: &'a dyn Disk, dir: &Path) -> Result<Self, Error> {
        let path = dir.join(format!("{DRAFT_PREFIX}{:016x}.{DRAFT}", random().at(dir)?));
        Ok(Self {
            disk,
            file: disk.create(&path).at(dir)?,
            path,
            size: 0,
            synced: 0,
            published: false,
        })
    }

    /// Syncs the file and gives it its name, which must be in the same folder.
    pub fn publish(mut self, name: &Path) -> Result<(), Error> {
        self.file.sync().at(name)?;
        self.disk.rename(&self.path, name).at(name)?;
        self.published = true;
        self.disk.sync_dir(self.path.parent().unwrap_or(name)).at(name)
    }
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(self.size, bytes)?;
        self.size += bytes.len() as u64;
        if self.size - self.synced >= Self::SYNC_EVERY {
            self.file.sync()?;
            self.synced = self.size;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.published
            && let Err(error) = self.disk.remove(&self.path)
        {
            tracing::warn!(path = %self.path.display(), %error, "cannot remove an unfinished file");
        }
    }
}

/// The files of a folder that have one extension, in name order.
pub(crate) fn files(disk: &dyn Disk, dir: &Path, extension: &str) -> Result<Vec<PathBuf>, Error> {
    let mut paths = disk.list(dir).at(dir)?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    Ok(paths)
}

/// Readies a folder for use: it exists, holds no unfinished file, and what it holds will outlive a
/// power cut.
pub(crate) fn prepare(disk: &dyn Disk, dir: &Path) -> Result<(), Error> {
    disk.create_dir(dir).at(dir)?;
    files(disk, dir, DRAFT)?.iter().try_for_each(|path| disk.remove(path).at(path))?;
    disk.sync_dir(dir).at(dir)
}

/// For removals: a file that is not there is as good as removed.
pub(crate) fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub(crate) fn random() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}
