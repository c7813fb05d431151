//! The periodic work of a running node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::task::TaskTracker;

use crate::api::App;
use crate::metrics::trend;
use crate::model::Result;

pub fn start(app: &Arc<App>, tasks: &TaskTracker) {
    every(app, tasks, "compacting the log", Duration::from_secs(1), |app| async move {
        app.cluster.compact().await
    });
    every(app, tasks, "counting dropped log lines", Duration::from_secs(5), |_| async {
        super::logging::report_dropped();
        Ok(())
    });
    // The allocator does it only as it allocates, so a server at rest would keep what its last burst has freed.
    every(app, tasks, "giving memory back", Duration::from_secs(1), |_| async {
        mimalloc::collect(false);
        Ok(())
    });
    every(app, tasks, "sampling for the charts", trend::PERIOD, |_| async {
        trend::take_reading();
        Ok(())
    });
    every(app, tasks, "pruning history", Duration::from_secs(600), |app| async move {
        app.configs.prune_history().await
    });
    every(app, tasks, "pruning the audit trail", Duration::from_secs(1), |app| async move {
        app.access.prune_audit().await
    });
    every(app, tasks, "resetting the administrator", Duration::from_secs(1), |app| async move {
        app.access.reset_admin_if_asked().await
    });
    every(app, tasks, "pushing over UDP", Duration::ZERO, |app| async move {
        app.udp.run(&app.naming).await;
        Ok(())
    });
    every(app, tasks, "assigning health checks", Duration::from_millis(500), |app| async move {
        app.naming.supervise_checks(&app.stopping)
    });
    every(app, tasks, "expiring overrides", Duration::from_millis(500), |app| async move {
        app.naming.expire_overlays(Instant::now()).await
    });
    every(app, tasks, "forgetting expired locks", Duration::from_secs(60), |app| async move {
        app.locks.forget_expired().await
    });
    every(app, tasks, "dropping old listings", Duration::from_secs(30), |app| async move {
        app.naming.drop_outdated_listings();
        Ok(())
    });
    every(app, tasks, "dropping empty services", Duration::from_secs(5), |app| async move {
        app.naming.sweep(Instant::now());
        Ok(())
    });
}

/// Runs `chore` now, and again `pause` after each run, until the server stops.
pub fn every<F>(
    app: &Arc<App>,
    tasks: &TaskTracker,
    name: &'static str,
    pause: Duration,
    chore: impl Fn(Arc<App>) -> F + Send + 'static,
) where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let app = app.clone();
    tasks.spawn(app.stopping.clone().run_until_cancelled_owned(async move {
        loop {
            if let Err(error) = chore(app.clone()).await {
                tracing::warn!(%error, "{name} failed, and will be tried again");
            }
            tokio::time::sleep(pause).await;
        }
    }));
}
