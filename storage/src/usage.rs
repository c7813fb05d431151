//! Sizes, for whoever watches the store.

use crate::{Error, Store};

/// All in bytes, but for the time.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The rows in sled, compressed.
    pub data: u64,
    pub sled: u64,
    pub log: u64,
    pub snapshots: u64,
    /// Changes that wait in memory for a checkpoint.
    pub pending: u64,
    /// Writes are refused while less than this is free.
    pub reserve: u64,
    pub snapshot_time_ms: Option<u64>,
}

impl Store {
    /// Waits for no snapshot or checkpoint. A sled that has lost its file counts as empty.
    pub fn usage(&self) -> Usage {
        let base = self.tables().base();
        let file = base.as_ref().and_then(|base| base.db.file().ok()?.metadata().ok());
        let snapshots = self.0.kept.lock().files.clone();
        Usage {
            data: base.map_or(0, |base| base.packed_bytes),
            sled: file.map_or(0, |file| file.len()),
            log: self.log().bytes_from(0),
            snapshots: snapshots.iter().map(|file| file.bytes).sum(),
            pending: self.tables().pending_bytes() as u64,
            reserve: self.reserve(),
            snapshot_time_ms: snapshots
                .last()
                .and_then(|file| Some(file.position.as_ref()?.time_ms)),
        }
    }

    pub fn free_bytes(&self) -> Result<u64, Error> {
        self.0.space.free()
    }
}
