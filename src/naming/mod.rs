//! The service registry and the operations on it.

mod beats;
mod by_host;
mod catalog;
mod census;
mod claim;
mod claims;
mod client;
mod distro;
mod health;
mod journal;
mod lifecycle;
mod listing;
mod listings;
mod local;
mod lookups;
mod namespaces;
mod overlays;
mod presence;
mod pulse;
mod registered;
mod registry;
mod rivals;
mod service;
mod stored;
mod subscribers;
mod timers;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use catalog::{InstanceState, Search, ServiceDetail, ServiceSummary};
pub use census::Census;
pub use claim::{Holder, Origin};
pub use client::Client;
pub use health::ProbeReport;
pub use listing::{Answer, Clusters, Filter, Host, Listing, Protocol};
pub use lookups::{ClientReport, Publisher};
pub use presence::Presence;
pub use pulse::Pulse;
pub use subscribers::{Interest, ServiceSink};

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::model::{Limits, Namespace, Page, Paging, Result, ServiceKey};
use crate::state::{Change, State};
use registry::Registry;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub check_interval: Duration,
    pub check_timeout: Duration,
    /// How long an overlay outlasts its instance.
    pub overlay_lifetime: Duration,
}

pub struct Naming {
    state: Arc<State>,
    checks: health::Checks,
    absences: overlays::Absences,
    registry: Arc<Registry>,
    clients: Arc<client::Clients>,
    distro: parking_lot::Mutex<Option<distro::Distro>>,
    cluster: Arc<Cluster>,
    limits: Limits,
}

impl Naming {
    pub fn new(state: &Arc<State>, cluster: Arc<Cluster>, limits: Limits, timing: Timing) -> Self {
        let run = claim::Run { node: cluster.node_id(), id: cluster.members().borrow().run };
        let registry = Arc::new(Registry::new(local::Local::new(run, cluster.clock().clone())));
        let (mirror, source) = (registry.clone(), Arc::downgrade(state));
        let follow = move |key: &ServiceKey| {
            // Read under the service's lock, so that an older view never overwrites a newer one.
            mirror.update(key, |service| {
                service.set_stored(
                    source.upgrade().and_then(|state| state.view().services.get(key).cloned()),
                );
            });
        };
        let (on_change, directory) = (follow.clone(), registry.clone());
        state.observe(move |change| match change {
            Change::Service(key) => on_change(key),
            Change::ServiceDeleted(key) => directory.unlist_if_empty(key),
            _ => {}
        });
        state.view().services.keys().for_each(follow);
        let checks = health::Checks::new(state.clone(), cluster.clone(), timing);
        let absences = overlays::Absences::new(timing.overlay_lifetime);
        let clients =
            client::Clients { by_id: Default::default(), registry: registry.clone(), limits };
        Self {
            state: state.clone(),
            checks,
            absences,
            clients: Arc::new(clients),
            registry,
            distro: Default::default(),
            cluster,
            limits,
        }
    }

    /// An unknown service has no hosts, and asking does not create it.
    pub fn query(&self, caller: &Caller, key: &ServiceKey, filter: &Filter) -> Result<Answer> {
        caller.require(Action::Read, Resource::Service(key))?;
        Ok(self.registry.answer(key, filter).for_consumer(&self.registry, key, caller.ip()))
    }

    /// The services of a namespace, or of one group in it, in order of group and name.
    pub fn services(
        &self,
        caller: &Caller,
        namespace: &Namespace,
        group: Option<&str>,
        paging: Paging,
    ) -> Page<ServiceKey> {
        let directory = self.registry.directory();
        let keys = directory.range(ServiceKey::within(namespace, group));
        paging
            .cut(keys.filter(|key| caller.may(Action::Read, Resource::Service(key))))
            .map(ServiceKey::clone)
    }

    pub fn service_count(&self) -> usize {
        self.registry.directory().len()
    }

    /// Forgets the services that have been empty for a while.
    pub fn sweep(&self, now: Instant) {
        self.registry.sweep(now);
    }

    pub fn drop_outdated_listings(&self) {
        self.registry.local.listings.drop_outdated();
    }

    /// Called before shutdown closes the sockets: from now on, a closing connection leaves its instances listed.
    pub fn freeze(&self) {
        self.registry.freeze();
    }
}
