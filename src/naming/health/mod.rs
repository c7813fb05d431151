//! Probes the persistent instances of the services that this node owns. Each target is a task, so none waits for another.

mod dial;
mod probe;
mod target;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::{Naming, Timing};
use crate::access::{Action, Caller, Resource};
use crate::cluster::{Cluster, NodeId, Question};
use crate::model::{Address, Error, Map, Result, ServiceKey, StoredService};
use crate::state::State;
use dial::Dialer;
use target::Target;

/// The last probe of an instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeReport {
    /// Epoch milliseconds.
    pub at_ms: u64,
    pub response_time: Duration,
    pub failure: Option<Arc<str>>,
}

/// Asks a service's owner for its last probes.
#[derive(Serialize, Deserialize)]
struct LastProbes(ServiceKey, Vec<Address>);

impl Question for LastProbes {
    const NAME: &'static str = "last probes";
    type Answer = Vec<Option<ProbeReport>>;
}

pub(super) struct Checks {
    shared: Arc<Shared>,
    /// Started with the first persistent instance.
    thread: OnceLock<Handle>,
    watched: Arc<Mutex<Map<ServiceKey, Watched>>>,
}

/// What every target's task needs.
struct Shared {
    state: Arc<State>,
    cluster: Arc<Cluster>,
    /// The runtime that serves requests, and on which the cluster runs.
    server: Handle,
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
        let watched = Arc::<Mutex<Map<ServiceKey, Watched>>>::default();
        cluster.answer_with(&watched, |watched, LastProbes(key, addresses)| async move {
            addresses.iter().map(|address| report(&watched, &key, address)).collect()
        });
        let shared = Arc::new(Shared {
            state,
            cluster,
            server: Handle::current(),
            dialer: Dialer::new(),
            timing,
        });
        Self { shared, thread: OnceLock::new(), watched }
    }

    /// Only the service's owner has one.
    pub fn report(&self, key: &ServiceKey, address: &Address) -> Option<ProbeReport> {
        report(&self.watched, key, address)
    }
}

fn report(
    watched: &Mutex<Map<ServiceKey, Watched>>,
    key: &ServiceKey,
    address: &Address,
) -> Option<ProbeReport> {
    watched.lock().get(key)?.targets.get(address)?.report()
}

impl Naming {
    /// The node that probes a service's persistent instances, and its last probe of each of these.
    pub async fn last_probes(
        &self,
        caller: &Caller,
        key: &ServiceKey,
        addresses: Vec<Address>,
    ) -> Result<(NodeId, Vec<Option<ProbeReport>>)> {
        caller.require(Action::Read, Resource::Service(key))?;
        let owner = self.registry.local.owner(key);
        if owner == self.cluster.node_id() || addresses.is_empty() {
            return Ok((owner, addresses.iter().map(|it| self.checks.report(key, it)).collect()));
        }
        Ok((owner, self.cluster.ask(owner, &LastProbes(key.clone(), addresses)).await?))
    }

    /// Starts and stops probes to match what is stored and who owns it. They all end with `stopping`.
    pub fn supervise_checks(&self, stopping: &CancellationToken) -> Result<()> {
        let (view, Checks { shared, thread, watched }) = (self.state.view().clone(), &self.checks);
        let mut watched = watched.lock();
        let mut earlier = std::mem::take(&mut *watched);
        let is_ours = |(key, stored): &(&ServiceKey, &Arc<StoredService>)| {
            view.switches.health_checks && !stored.instances.is_empty() && self.owns(key)
        };
        for (key, stored) in view.services.iter().filter(is_ours) {
            let thread = match thread.get() {
                Some(running) => running,
                None => {
                    let started = start_thread(stopping.clone()).map_err(Error::internal)?;
                    thread.get_or_init(|| started)
                }
            };
            let mut service = earlier.remove(key).unwrap_or_default();
            if !Arc::ptr_eq(&service.stored, stored) {
                let targets = stored.instances.iter().filter_map(|(address, instance)| {
                    let (checker, port) = stored.check_of(instance)?;
                    let running =
                        service.targets.remove(address).filter(|it| it.runs(checker, port));
                    let start = || Target::start(shared, key, address, checker, port, thread);
                    Some((address.clone(), running.unwrap_or_else(start)))
                });
                service = Watched { targets: targets.collect(), stored: stored.clone() };
            }
            watched.insert(key.clone(), service);
        }
        Ok(())
    }
}

/// Probes have a thread to themselves. In the server's queue, thousands of them would stand ahead of each request
/// whenever the processor is short.
fn start_thread(stopping: CancellationToken) -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("health-checks".to_owned());
    thread.spawn(move || runtime.block_on(stopping.cancelled()))?;
    Ok(handle)
}
