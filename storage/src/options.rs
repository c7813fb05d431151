use std::{path::PathBuf, sync::Arc, time::Duration};

use crate::disk::{Disk, RealDisk};

const MIB: u64 = 1 << 20;

/// How a store is opened.
#[derive(Clone)]
pub struct Options {
    pub dir: PathBuf,
    /// Snapshots and log are kept so that any state this recent can be rebuilt...
    pub rewind_window: Duration,
    /// ...unless that takes more than this many bytes beside the newest two snapshots.
    pub rewind_bytes: u64,
    /// A log segment is closed once it is this large.
    pub segment_bytes: u64,
    /// The newest log entries stay in memory up to this size.
    pub tail_bytes: usize,
    /// Changes go to sled once there are this many bytes of them...
    pub checkpoint_bytes: usize,
    /// ...or once the oldest has waited this long.
    pub checkpoint_delay: Duration,
    /// The least log between two snapshots. A state larger than this waits for as much log as its
    /// own size.
    pub snapshot_bytes: u64,
    /// However little is written, a snapshot is due once the log since the last one spans this
    /// long.
    pub snapshot_age: Duration,
    /// sled is compacted once it takes this much more than four times its contents.
    pub slack_bytes: u64,
    /// The part of the free-space reserve that does not depend on the size of the data.
    pub reserve_bytes: u64,
    /// Where the log and the snapshots live.
    pub disk: Arc<dyn Disk>,
}

impl Options {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            rewind_window: Duration::from_secs(24 * 60 * 60),
            rewind_bytes: 1024 * MIB,
            segment_bytes: 16 * MIB,
            tail_bytes: 4 << 20,
            checkpoint_bytes: 12 << 20,
            checkpoint_delay: Duration::from_secs(30),
            snapshot_bytes: 64 * MIB,
            snapshot_age: Duration::from_secs(12 * 60 * 60),
            slack_bytes: 256 * MIB,
            reserve_bytes: 16 * MIB,
            disk: Arc::new(RealDisk),
        }
    }
}
