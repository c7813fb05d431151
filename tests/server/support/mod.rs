pub mod cli;
mod cluster;
pub mod http;
pub mod raw;
mod relay;
pub mod sdk;
mod server;

use std::time::Duration;

pub use cluster::Cluster;
pub use server::{Server, nacre};

/// Generous, because a loaded machine must not fail a test. Nothing waits this long when all is well.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    })
    .await
}

pub async fn within<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
