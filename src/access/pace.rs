//! Slows whoever keeps failing. Each attempt runs up a debt of time, which passes by itself.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::time::Instant;

use crate::model::{Error, Result};

const MOST_KEYS: usize = 50_000;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Pace<K> {
    /// When each debt will have passed.
    debts: Cache<K, Arc<Mutex<Instant>>>,
    cost: Duration,
    credit: Duration,
}

impl<K: Clone + Eq + Hash> Pace<K> {
    /// After `free` attempts in a row, one is let through each `cost`.
    pub fn new(free: u32, cost: Duration) -> Self {
        Self { debts: Cache::new(MOST_KEYS), cost, credit: cost * (free - 1) }
    }

    /// How long an attempt must wait, without counting it.
    pub fn wait(&self, key: &K, now: Instant) -> Result<Duration> {
        self.debts.get(key).map_or(Ok(Duration::ZERO), |end| self.wait_for(*end.lock(), now))
    }

    /// Counts an attempt before its outcome is known, so that many at once gain nothing.
    pub fn charge(&self, key: &K, now: Instant) -> Result<Duration> {
        let end = self.debts.get_or_insert_with(key, || Result::<_>::Ok(Arc::new(now.into())))?;
        let mut end = end.lock();
        let wait = self.wait_for(*end, now)?;
        *end = now.max(*end) + self.cost;
        Ok(wait)
    }

    pub fn refund(&self, key: &K) {
        if let Some(end) = self.debts.get(key) {
            let mut end = end.lock();
            *end = end.checked_sub(self.cost).unwrap_or(*end);
        }
    }

    fn wait_for(&self, end: Instant, now: Instant) -> Result<Duration> {
        let wait = end.saturating_duration_since(now).saturating_sub(self.credit);
        if wait > LONGEST_WAIT {
            let message = "too many logins from this address have failed; try again shortly";
            return Err(Error::Overloaded(message.to_owned()));
        }
        Ok(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn failures_slow_only_their_own_key_and_only_for_a_while() {
        let (pace, now) = (Pace::new(3, SECOND), Instant::now());
        let waits = std::iter::from_fn(|| pace.charge(&"guesser", now).ok());
        let seconds: Vec<_> = waits.map(|wait| wait.as_secs()).collect();
        assert_eq!(seconds, [0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
        assert!(pace.wait(&"guesser", now).is_err());
        assert_eq!(pace.wait(&"owner", now), Ok(Duration::ZERO));
        assert_eq!(pace.wait(&"guesser", now + 11 * SECOND), Ok(Duration::ZERO));
    }

    #[test]
    fn successes_cost_nothing() {
        let (pace, now) = (Pace::new(3, SECOND), Instant::now());
        for _ in 0..100 {
            assert_eq!(pace.charge(&"owner", now), Ok(Duration::ZERO));
            pace.refund(&"owner");
        }
    }
}
