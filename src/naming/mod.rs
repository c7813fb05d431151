//! The service registry and the operations on it.

mod beats;
mod by_host;
mod claim;
mod claims;
mod client;
mod listing;
mod local;
mod lookups;
mod namespaces;
mod pulse;
mod registry;
mod service;
mod subscribers;
mod timers;

use std::sync::Arc;
use std::time::Instant;

pub use claim::{Holder, Origin};
pub use client::Client;
pub use listing::{Answer, Clusters, Filter, Host, Listing, Protocol};
pub use lookups::{ClientReport, Publisher};
pub use pulse::Pulse;
pub use subscribers::{Interest, ServiceSink};

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::model::{Address, Instance, Kind, Limits, Namespace, Page, Paging, Result, ServiceKey};
use crate::state::{Change, Command, ServiceCommand, State};
use registry::Registry;

pub struct Naming {
    registry: Arc<Registry>,
    clients: Arc<client::Clients>,
    cluster: Arc<Cluster>,
    limits: Limits,
}

impl Naming {
    pub fn new(state: &Arc<State>, cluster: Arc<Cluster>, limits: Limits) -> Self {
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
        let on_change = follow.clone();
        state.observe(move |change| {
            if let Change::Service(key) = change {
                on_change(key);
            }
        });
        state.view().services.keys().for_each(follow);
        Self { registry, clients: Arc::default(), cluster, limits }
    }

    /// An unknown service has no hosts, and asking does not create it.
    pub fn query(&self, caller: &Caller, key: &ServiceKey, filter: &Filter) -> Result<Answer> {
        caller.require(Action::Read, Resource::Service(key))?;
        Ok(self.registry.answer(key, filter))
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

    pub async fn register_persistent(
        &self,
        caller: &Caller,
        key: ServiceKey,
        instance: Instance,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        instance.check(&self.limits)?;
        self.registry.read(&key, |service| service.admit(&key, Kind::Persistent)).transpose()?;
        self.propose(ServiceCommand::PutInstance {
            key,
            instance: Arc::new(instance),
            author: caller.author(),
        })
        .await
    }

    pub async fn deregister_persistent(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: Address,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        self.propose(ServiceCommand::RemoveInstance { key, address, author: caller.author() }).await
    }

    async fn propose(&self, command: ServiceCommand) -> Result<()> {
        self.cluster.propose(Command::Service(command)).await.map(drop)
    }

    /// Runs the heartbeat timers, for as long as it is polled.
    pub async fn keep_time(&self) {
        loop {
            let before = Instant::now();
            tokio::time::sleep(timers::TICK).await;
            self.registry.advance(before.elapsed());
        }
    }

    /// Forgets the services that have been empty for a while.
    pub fn sweep(&self, now: Instant) {
        self.registry.sweep(now);
    }

    /// Called before shutdown closes the sockets: from now on, a closing connection leaves its instances listed.
    pub fn freeze(&self) {
        self.registry.freeze();
    }
}
