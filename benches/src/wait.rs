//! Waiting, always with a limit.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long a working server may take over something that should be immediate.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `work`, and names it in the error if it fails or outlasts `limit`.
pub async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let result =
        timeout(limit, work).await.unwrap_or_else(|_| Err(anyhow!("not done after {limit:.0?}")));
    result.with_context(|| what.to_owned())
}

/// Repeats `attempt` until it succeeds. After `limit`, returns its last error.
pub async fn eventually<T>(
    limit: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    let mut last_error = anyhow!("no answer");
    while start.elapsed() < limit {
        match timeout_at(start + limit, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last_error = error,
            Err(_) => break,
        }
        // The pause is a small share of the wait so far, so that the wait can be timed.
        sleep(start.elapsed() / 50).await;
    }
    Err(last_error.context(format!("still failing after {limit:.0?}")))
}

/// Runs jobs a few at a time, so that no accept queue overflows, and returns their results in order.
pub async fn in_batches<T>(
    what: &str,
    jobs: impl Iterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    stream::iter(jobs).map(|job| within(PATIENCE, what, job)).buffered(64).try_collect().await
}

/// The `n`th of a series of fractions that cover 0 to 1 evenly, however few are taken.
pub fn spread(n: usize) -> f64 {
    (n as f64 * std::f64::consts::GOLDEN_RATIO).fract()
}
