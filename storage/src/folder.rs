//! The names in a data folder, and its lock.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use crate::error::{At, Error};

pub const LOG: &str = "log";
pub const SNAPSHOTS: &str = "snapshots";
pub const SLED: &str = "sled";
/// All that a store keeps in its folder, the log first.
pub const PARTS: [&str; 3] = [LOG, SNAPSHOTS, SLED];
/// Present from the start of a restore until its end.
pub const RESTORING: &str = "restoring";

/// Keeps other processes out. It locks the folder itself, so it writes nothing and there is no lock
/// file to delete.
pub struct Lock(File);

impl Lock {
    pub fn take(dir: &Path) -> Result<Self, Error> {
        let file = File::open(dir).at(dir)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::Locked(dir.into())),
            Err(TryLockError::Error(error)) => Err(error).at(dir),
        }
    }

    /// Takes the lock of a folder that is about to be read.
    pub fn take_whole(dir: &Path) -> Result<Self, Error> {
        let lock = Self::take(dir)?;
        if dir.join(RESTORING).exists() { Err(Error::HalfRestored(dir.into())) } else { Ok(lock) }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is being started shares the descriptor.
        if let Err(error) = self.0.unlock() {
            tracing::warn!(%error, "cannot unlock the data folder");
        }
    }
}

pub fn remove_tree(dir: &Path) -> Result<(), Error> {
    crate::disk::unless_gone(std::fs::remove_dir_all(dir)).at(dir)
}
