//! The task that probes one instance, and proposes each change of its health.

use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_util::task::AbortOnDropHandle;

use super::dial::Endpoint;
use super::probe::{self, Failure, Weight};
use super::{ProbeReport, Shared};
use crate::metrics;
use crate::model::{Address, Checker, ServiceKey, wall_ms};
use crate::state::{Command, ServiceCommand};

/// Dropping it ends the probing.
pub struct Target {
    job: Arc<Job>,
    _task: AbortOnDropHandle<()>,
}

struct Job {
    key: ServiceKey,
    address: Address,
    checker: Checker,
    port: u16,
    report: Mutex<Option<ProbeReport>>,
}

/// How many results in a row have contradicted the stored health.
#[derive(Default)]
struct Streak(i64);

impl Target {
    pub(super) fn start(
        shared: &Arc<Shared>,
        key: &ServiceKey,
        address: &Address,
        checker: &Checker,
        port: u16,
        thread: &Handle,
    ) -> Self {
        let (key, address, checker) = (key.clone(), address.clone(), checker.clone());
        let job = Arc::new(Job { key, address, checker, port, report: Mutex::default() });
        let work = job.clone().run(shared.clone());
        Self { job, _task: AbortOnDropHandle::new(thread.spawn(work)) }
    }

    pub fn runs(&self, checker: &Checker, port: u16) -> bool {
        self.job.checker == *checker && self.job.port == port
    }

    pub fn report(&self) -> Option<ProbeReport> {
        self.job.report.lock().clone()
    }
}

impl Job {
    async fn run(self: Arc<Self>, shared: Arc<Shared>) {
        // Each target has its own moment in the interval, or a restart would probe them all at once.
        let hash = foldhash::quality::RandomState::default().hash_one((&self.key, &self.address));
        let offset = shared.timing.check_interval.mul_f64(hash as f64 / u64::MAX as f64);
        let mut ticks = interval_at(Instant::now() + offset, shared.timing.check_interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut endpoint = Endpoint::new(self.address.host(), self.port);
        let mut streak = Streak::default();
        loop {
            ticks.tick().await;
            // Boxed, so that a sleeping target takes little memory.
            Box::pin(self.round(&shared, &mut endpoint, &mut streak)).await;
        }
    }

    async fn round(&self, shared: &Shared, endpoint: &mut Endpoint, streak: &mut Streak) {
        let (result, response_time) =
            probe::run(&shared.dialer, endpoint, &self.checker, shared.timing.check_timeout).await;
        match self.checker {
            Checker::None => {}
            Checker::Tcp => metrics::TCP_CHECKS.record(result.is_ok()),
            Checker::Http(_) => metrics::HTTP_CHECKS.record(result.is_ok()),
            Checker::Mysql => metrics::MYSQL_CHECKS.record(result.is_ok()),
        }
        let failure = result.as_ref().err().map(|failure| failure.reason.clone());
        *self.report.lock() = Some(ProbeReport { at_ms: wall_ms(), response_time, failure });

        let (key, address) = (&self.key, &self.address);
        let Some((was_healthy, times)) = self.stored_health(shared) else { return };
        if let Err(Failure { weight: Weight::Ours, reason }) = &result {
            return tracing::warn!(%key, %address, %reason, "this node cannot probe an instance");
        }
        if !streak.overturns(was_healthy, &result, times) {
            return;
        }
        let healthy = !was_healthy;
        let flip = ServiceCommand::SetHealth {
            key: key.clone(),
            address: address.clone(),
            healthy,
            author: None,
        };
        let cluster = shared.cluster.clone();
        let proposal =
            shared.server.spawn(async move { cluster.propose(Command::Service(flip)).await });
        // It is cancelled only as the server stops.
        let Ok(outcome) = proposal.await else { return };
        match (outcome, result) {
            (Err(error), _) => {
                return tracing::warn!(%key, %address, %error, "cannot record a change of health");
            }
            (_, Ok(())) => tracing::info!(%key, %address, "an instance is healthy again"),
            (_, Err(Failure { reason, .. })) => {
                tracing::info!(%key, %address, %reason, "an instance is unhealthy");
            }
        }
        *streak = Streak::default();
    }

    /// Also how many results in a row change it.
    fn stored_health(&self, shared: &Shared) -> Option<(bool, i64)> {
        let view = shared.state.view();
        let instance = view.services.get(&self.key)?.instances.get(&self.address)?;
        Some((instance.healthy, view.switches.check_times))
    }
}

impl Streak {
    fn overturns(&mut self, healthy: bool, result: &Result<(), Failure>, times: i64) -> bool {
        self.0 = if result.is_ok() == healthy { 0 } else { self.0 + 1 };
        let is_certain = matches!(result, Err(Failure { weight: Weight::Certain, .. }));
        self.0 >= if is_certain { 1 } else { times }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+` passes, `-` is a counted failure and `!` a certain one.
    fn first_flip(healthy: bool, results: &str) -> Option<usize> {
        let mut streak = Streak::default();
        results.chars().position(|sign| {
            let weight = if sign == '!' { Weight::Certain } else { Weight::Counted };
            let result = if sign == '+' { Ok(()) } else { Err(Failure::new(weight, "")) };
            streak.overturns(healthy, &result, 3)
        })
    }

    #[test]
    fn three_like_results_in_a_row_or_one_refusal_change_health() {
        assert_eq!(first_flip(true, "--+--+"), None);
        assert_eq!(first_flip(true, "-+---"), Some(4));
        assert_eq!(first_flip(true, "+!"), Some(1));
        assert_eq!(first_flip(false, "!++-+++"), Some(6));
    }
}
