//! Keeping the store able to recover: snapshots, the search for rot, and rebuilds of sled. All of
//! it blocks.

use std::io;
use std::time::{Duration, Instant};

use nacre_storage::Store;
use tokio_util::sync::CancellationToken;

use super::Backups;
use crate::cluster::raft;
use crate::metrics;
use crate::model::wall_ms;

const SCRUB_BYTES_A_SECOND: f64 = (16 << 20) as f64;
const SHORTEST_SLEEP: Duration = Duration::from_millis(20);

impl Backups {
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Cheap.
    pub fn wants_upkeep(&self) -> bool {
        self.store.wants_rebuild() || self.store.wants_snapshot()
    }

    /// Done outside Raft, which would stop on a failure that is only worth trying again.
    pub fn keep_up(&self) -> io::Result<()> {
        let rebuilt = if self.store.wants_rebuild() { self.rebuild() } else { Ok(()) };
        if self.store.wants_snapshot() {
            self.store.write_snapshot()?;
        }
        rebuilt
    }

    fn rebuild(&self) -> io::Result<()> {
        let started = Instant::now();
        self.store.rebuild(|replay| raft::replay(replay, drop))?;
        tracing::info!(took = ?started.elapsed(), "rebuilt sled from the newest snapshot and the log");
        Ok(())
    }

    /// Counts from the last scrub, so that restarts do not put the next one off for ever.
    pub fn time_until_scrub(&self, period: Duration) -> Duration {
        let age_ms =
            self.upkeep.read().scrubbed_ms.map_or(0, |last| wall_ms().saturating_sub(last));
        period.saturating_sub(Duration::from_millis(age_ms))
    }

    /// Reads everything once, slowly. What it finds is mended by `keep_up`.
    pub fn scrub(&self, stopping: &CancellationToken) -> io::Result<()> {
        let mut owed = Duration::ZERO;
        let found = self.store.scrub(|bytes| {
            owed += Duration::from_secs_f64(bytes as f64 / SCRUB_BYTES_A_SECOND);
            if owed >= SHORTEST_SLEEP {
                std::thread::sleep(std::mem::take(&mut owed));
            }
            !stopping.is_cancelled()
        })?;
        if !stopping.is_cancelled() {
            self.upkeep
                .note(|it| (it.scrubbed_ms, it.damage_found) = (Some(wall_ms()), found.len()));
        }
        metrics::DAMAGE_FOUND.add(found.len() as u64);
        for damage in found {
            tracing::error!("{damage}. It is being mended, but check this disk");
        }
        Ok(())
    }
}
