//! The store's periodic work, which blocks and may take long.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use super::settings::Settings;
use crate::api::App;
use crate::metrics;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_mins(5);

pub fn start(app: &Arc<App>, tasks: &TaskTracker, settings: &Settings) {
    let spawn = |name, first_pause, is_due, work| {
        let job = Job { app: app.clone(), name, is_due, work };
        tasks.spawn(app.stopping.clone().run_until_cancelled_owned(job.repeat(first_pause)));
    };
    let keep_up = |app: &App| app.backups.keep_up().map(|()| LOOK_EVERY);
    spawn(
        "a snapshot or rebuild",
        Duration::ZERO,
        |app| app.backups.wants_upkeep(),
        Arc::new(keep_up),
    );
    let period = settings.scrub_period;
    let scrub = move |app: &App| app.backups.scrub(&app.stopping).map(|()| period);
    spawn("the scrub", app.backups.time_until_scrub(period), |_| true, Arc::new(scrub));
    if let Some(schedule) = settings.backup_schedule() {
        spawn(
            "a scheduled backup",
            Duration::ZERO,
            |_| true,
            Arc::new(move |app| app.backups.follow(&schedule)),
        );
    }
}

/// Returns the pause before its next run.
type Work = Arc<dyn Fn(&App) -> io::Result<Duration> + Send + Sync>;

struct Job {
    app: Arc<App>,
    name: &'static str,
    /// Cheap, so that an idle server starts no thread.
    is_due: fn(&App) -> bool,
    work: Work,
}

impl Job {
    async fn repeat(self, mut pause: Duration) {
        let mut retry = FIRST_RETRY;
        loop {
            sleep(pause).await;
            if !(self.is_due)(&self.app) {
                pause = LOOK_EVERY;
                continue;
            }
            let (app, work) = (self.app.clone(), self.work.clone());
            let outcome = tokio::task::spawn_blocking(move || work(&app)).await;
            (pause, retry) = match outcome.map_err(io::Error::from).flatten() {
                Ok(pause) => (pause, FIRST_RETRY),
                Err(error) => {
                    metrics::UPKEEP_FAILURES.add(1);
                    tracing::error!(%error, "{} failed, and will be tried again in {retry:?}", self.name);
                    (retry, LAST_RETRY.min(retry * 2))
                }
            };
        }
    }
}
