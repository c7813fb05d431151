//! Throughput: each worker sends its next request as soon as it has checked the last answer.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;

use super::{Figure, Run, Sample};
use crate::wait::{PATIENCE, within};

/// The services that registrations and beats are spread over.
pub const SERVICES: usize = 10_000;
/// The configs that publishes are spread over.
pub const CONFIGS: usize = 1000;

/// Walks round one worker's share of some keys. No two workers share a key, so each key's last write is known.
pub struct Turns {
    keys: Vec<usize>,
    taken: usize,
}

impl Turns {
    pub fn new(worker: usize, workers: usize, keys: usize) -> Self {
        Self { keys: (worker..keys).step_by(workers).collect(), taken: 0 }
    }

    /// The next key, and how many turns it has had before.
    pub fn take(&mut self) -> (usize, usize) {
        let turn = self.turn(self.taken);
        self.taken += 1;
        turn
    }

    /// The last turn of each key that has had one, newest first.
    pub fn latest(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.taken).rev().take(self.keys.len()).map(|number| self.turn(number))
    }

    fn turn(&self, number: usize) -> (usize, usize) {
        (self.keys[number % self.keys.len()], number / self.keys.len())
    }
}

/// A content version that no other turn of any key has, so that a server cannot share stored contents.
pub fn content_version((key, pass): (usize, usize)) -> usize {
    pass * CONFIGS + key
}

/// Warms the server up, then measures `operation` with one in flight for each worker.
pub async fn measure<W>(
    run: &Run,
    workers: &mut [W],
    operation: impl AsyncFn(&mut W) -> Result<()>,
) -> Result<Sample> {
    drive(workers, &operation, run.duration / 5).await?;
    let before = run.usage()?;
    let start = Instant::now();
    let operations = drive(workers, &operation, run.duration).await? as f64;
    let rate = (Figure::Rate, operations / start.elapsed().as_secs_f64());
    let cpu =
        before.zip(run.usage()?).map(|(before, after)| (after.cpu - before.cpu).as_secs_f64());
    Ok(cpu
        .map(|cpu| (Figure::CpuPerOperation, cpu * 1e6 / operations))
        .into_iter()
        .chain([rate])
        .collect())
}

async fn drive<W>(
    workers: &mut [W],
    operation: &impl AsyncFn(&mut W) -> Result<()>,
    time: Duration,
) -> Result<u64> {
    let end = Instant::now() + time;
    let loops = workers.iter_mut().map(|worker| async move {
        let mut done = 0;
        while done == 0 || Instant::now() < end {
            operation(worker).await?;
            done += 1;
        }
        Ok(done)
    });
    let total =
        loops.collect::<FuturesUnordered<_>>().try_fold(0, async |total, done| Ok(total + done));
    within(time + PATIENCE, "under load", total).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_go_round_a_share_and_remember_the_last() {
        let mut turns = Turns::new(1, 4, 10);
        assert_eq!(turns.take(), (1, 0));
        assert_eq!(turns.latest().collect::<Vec<_>>(), [(1, 0)]);
        assert_eq!([turns.take(), turns.take(), turns.take()], [(5, 0), (9, 0), (1, 1)]);
        assert_eq!(turns.latest().collect::<Vec<_>>(), [(1, 1), (9, 0), (5, 0)]);
    }
}
