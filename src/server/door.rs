//! Decides which connections come in.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::settings::Settings;
use crate::metrics::{self, Held};
use crate::model::Error;

pub const MORE_FILES: &str =
    "to allow more, raise the limit on open files (`ulimit -Hn`, or LimitNOFILE under systemd)";
/// Connections beyond the limit that are being told why, and for how long. Further ones are just closed.
const MOST_REFUSED: usize = 32;
const REFUSAL_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Door {
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    pub slow_client: Duration,
    admitted: Arc<Semaphore>,
    refused: Arc<Semaphore>,
    refusal: Arc<Error>,
    _limit: Arc<Held>,
}

impl Door {
    pub fn new(settings: &Settings, tasks: TaskTracker, stopping: CancellationToken) -> Self {
        // The rest is for the store, peers and health checks, which clients must never starve.
        let files = raise_file_limit();
        let room = (files - files / 8).saturating_sub(MOST_REFUSED + 64).max(1);
        let most = settings.max_connections.min(room);
        let remedy =
            if most == settings.max_connections { "see max_connections" } else { MORE_FILES };
        Self {
            tasks,
            stopping,
            slow_client: settings.slow_client_timeout,
            admitted: Arc::new(Semaphore::new(most)),
            refused: Arc::new(Semaphore::new(MOST_REFUSED)),
            _limit: Arc::new(metrics::CONNECTION_LIMIT.hold(most)),
            refusal: Arc::new(Error::Overloaded(format!(
                "the limit of {most} connections is reached; {remedy}"
            ))),
        }
    }

    pub fn admit<F>(&self, peer: SocketAddr, serve: impl FnOnce(Option<Arc<Error>>) -> F)
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        // Boxed, since an async block would otherwise hold the connection's large future twice.
        if let Ok(place) = self.admitted.clone().try_acquire_owned() {
            let serving = Box::pin(serve(None));
            let place = (place, metrics::CONNECTIONS.hold(1));
            self.tasks.spawn(async move {
                serving
                    .await
                    .unwrap_or_else(|error| tracing::debug!(%peer, %error, "a connection broke"));
                drop(place);
            });
            return;
        }
        metrics::CONNECTIONS_REFUSED.add(1);
        tracing::warn!("{}", self.refusal);
        if let Ok(place) = self.refused.clone().try_acquire_owned() {
            let refusing = Box::pin(serve(Some(self.refusal.clone())));
            self.tasks.spawn(async move {
                let outcome = tokio::time::timeout(REFUSAL_TIME, refusing).await;
                tracing::debug!(%peer, ?outcome, "a refused connection ended");
                drop(place);
            });
        }
    }
}

/// Each client holds a socket or two, and the usual soft limit of 1024 files would turn most of them away.
fn raise_file_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(u32::MAX.into()) as usize
}
