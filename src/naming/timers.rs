//! When each of this node's claims next needs attention.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::claim::Holder;
use crate::model::{Address, ServiceKey};

/// How often the node's time is advanced.
pub(super) const TICK: Duration = Duration::from_millis(100);
/// A longer gap between two ticks means that the node was paused, and does not count.
const LONGEST_TICK: Duration = Duration::from_millis(500);

/// Milliseconds for which this node has been awake. Nobody can be expected to have reached it at any other time.
pub(super) type Uptime = u64;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timer {
    pub due: Uptime,
    pub address: Address,
    pub service: ServiceKey,
    pub holder: Holder,
}

/// In shards, so that beats do not wait for each other.
#[derive(Default)]
pub(super) struct Timers {
    now: AtomicU64,
    shards: [Mutex<BTreeSet<Timer>>; 16],
    hasher: foldhash::fast::FixedState,
}

impl Timers {
    pub fn now(&self) -> Uptime {
        self.now.load(Relaxed)
    }

    /// Never early, though `now` may be a tick old.
    pub fn after(&self, wait: Duration) -> Uptime {
        self.now() + (wait + TICK).as_millis() as u64
    }

    pub fn set(&self, timer: Timer) {
        self.shard(&timer).lock().insert(timer);
    }

    pub fn cancel(&self, timer: &Timer) {
        self.shard(timer).lock().remove(timer);
    }

    /// Moves time on, and takes out the timers that are due.
    pub fn advance(&self, elapsed: Duration) -> Vec<Timer> {
        self.now.fetch_add(elapsed.min(LONGEST_TICK).as_millis() as u64, Relaxed);
        let (now, mut due) = (self.now(), Vec::new());
        for shard in &self.shards {
            let mut shard = shard.lock();
            while shard.first().is_some_and(|timer| timer.due <= now) {
                due.extend(shard.pop_first());
            }
        }
        due
    }

    fn shard(&self, timer: &Timer) -> &Mutex<BTreeSet<Timer>> {
        &self.shards[self.hasher.hash_one(&timer.address) as usize % self.shards.len()]
    }
}
