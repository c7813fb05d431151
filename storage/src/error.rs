use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use crate::FORMAT;

/// Where stored bytes are wrong, and how.
#[derive(Clone, Debug)]
pub struct Damage {
    pub path: PathBuf,
    pub offset: Option<u64>,
    pub what: String,
}

impl Damage {
    pub(crate) fn at(path: &Path, offset: u64, what: impl fmt::Display) -> Self {
        Self { offset: Some(offset), ..Self::of(path, what) }
    }

    pub(crate) fn of(path: &Path, what: impl fmt::Display) -> Self {
        Self { path: path.into(), offset: None, what: what.to_string() }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, what) = (self.path.display(), &self.what);
        match self.offset {
            Some(offset) => write!(f, "{path} is damaged at offset {offset}: {what}"),
            None => write!(f, "{path} is damaged: {what}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("another process is using the data folder {}; stop it, or choose another folder", .0.display())]
    Locked(PathBuf),
    /// The folder has lost its vote or a record that no snapshot covers. Its node must never vote
    /// under its old id.
    #[error(
        "{0}. Acknowledged data may be missing, so the folder cannot be used as it is. Save all that is intact with \
         `nacre backup FILE --data-dir DIR --salvage`, then restore that file or a backup into an empty folder"
    )]
    Lost(Damage),
    #[error(
        "{0}. Nothing is lost: a snapshot covers that part of the log, which the next start drops"
    )]
    Covered(Damage),
    #[error("{0}. This file cannot be used; take an earlier backup or snapshot")]
    BadArchive(Damage),
    #[error("{0}. Nothing is lost: sled is rebuilt from the newest snapshot and the log")]
    BadTables(Damage),
    #[error(
        "{} has format {found}, and this version of Nacre reads format {FORMAT}; use a newer Nacre", path.display()
    )]
    NewerFormat { path: PathBuf, found: u8 },
    #[error(
        "the disk of {} is nearly full: {} MiB are free and {} MiB must stay in reserve. Reads go on, and writes \
         resume once there is room", dir.display(), free >> 20, reserve.div_ceil(1 << 20)
    )]
    NoSpace { dir: PathBuf, free: u64, reserve: u64 },
    #[error("{} is not a Nacre data folder", .0.display())]
    NoStore(PathBuf),
    #[error("{} is not empty; restore into a new or empty folder", .0.display())]
    Occupied(PathBuf),
    #[error("a restore into {} never finished; run it again", .0.display())]
    HalfRestored(PathBuf),
    /// The snapshots and log that are kept do not go back far enough.
    #[error("that time is out of reach")]
    OutOfReach { earliest_ms: Option<u64> },
    #[error("a stored value cannot be encoded or decoded: {0}")]
    Codec(String),
    #[error("the store is closed")]
    Closed,
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Io { cause, .. } => cause.kind(),
            Error::Locked(_) => io::ErrorKind::ResourceBusy,
            Error::NoSpace { .. } => io::ErrorKind::StorageFull,
            Error::Closed => io::ErrorKind::BrokenPipe,
            _ => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.into(), cause })
    }
}
