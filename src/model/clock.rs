//! Time that never runs backwards.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

/// A hybrid clock in epoch milliseconds: never below the wall clock, its own last value or any value it has observed.
#[derive(Debug, Default)]
pub struct Clock {
    last_ms: AtomicU64,
}

impl Clock {
    pub fn now_ms(&self) -> u64 {
        let (wall, last) = (wall_ms(), self.last_ms.load(Relaxed));
        if wall > last {
            self.observe(wall);
        }
        wall.max(last)
    }

    pub fn observe(&self, time_ms: u64) {
        self.last_ms.fetch_max(time_ms, Relaxed);
    }
}

pub fn wall_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
