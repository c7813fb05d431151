//! Probes the persistent instances of the services that this node owns. Each target is a task, so none waits for another.

mod dial;
mod probe;
mod target;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Naming, Timing};
use crate::cluster::Cluster;
use crate::model::{Address, Map, ServiceKey, StoredService};
use crate::state::State;
use dial::Dialer;
use target::Target;

/// The last probe of an instance.
#[derive(Clone, Debug)]
pub struct ProbeReport {
    /// Epoch milliseconds.
    pub at_ms: u64,
    pub response_time: Duration,
    pub failure: Option<Arc<str>>,
}

pub(super) struct Checks {
    shared: Arc<Shared>,
    watched: Mutex<Map<ServiceKey, Watched>>,
}

/// What every target's task needs.
struct Shared {
    state: Arc<State>,
    cluster: Arc<Cluster>,
    dialer: Dialer,
    timing: Timing,
}

#[derive(Default)]
struct Watched {
    /// The version of the service that `targets` follows.
    stored: Arc<StoredService>,
    targets: Map<Address, Target>,
}

impl Checks {
    pub fn new(state: Arc<State>, cluster: Arc<Cluster>, timing: Timing) -> Self {
        let shared = Arc::new(Shared { state, cluster, dialer: Dialer::new(), timing });
        Self { shared, watched: Mutex::default() }
    }

    /// Only the service's owner has one.
    pub fn report(&self, key: &ServiceKey, address: &Address) -> Option<ProbeReport> {
        self.watched.lock().get(key)?.targets.get(address)?.report()
    }
}

impl Naming {
    /// Starts and stops probes to match what is stored and who owns it. They all end with `stopping`.
    pub fn supervise_checks(&self, stopping: &CancellationToken) {
        let (view, Checks { shared, watched }) = (self.state.view().clone(), &self.checks);
        let mut watched = watched.lock();
        let mut earlier = std::mem::take(&mut *watched);
        let is_ours = |(key, stored): &(&ServiceKey, &Arc<StoredService>)| {
            view.switches.health_checks && !stored.instances.is_empty() && self.owns(key)
        };
        for (key, stored) in view.services.iter().filter(is_ours) {
            let mut service = earlier.remove(key).unwrap_or_default();
            if !Arc::ptr_eq(&service.stored, stored) {
                let targets = stored.instances.iter().filter_map(|(address, instance)| {
                    let (checker, port) = stored.check_of(instance)?;
                    let running =
                        service.targets.remove(address).filter(|it| it.runs(checker, port));
                    let start = || Target::start(shared, key, address, checker, port, stopping);
                    Some((address.clone(), running.unwrap_or_else(start)))
                });
                service = Watched { targets: targets.collect(), stored: stored.clone() };
            }
            watched.insert(key.clone(), service);
        }
    }
}
