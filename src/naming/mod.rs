//! The service registry and the operations on it.

mod client;
mod listing;
mod namespaces;
mod registry;
mod service;
mod subscribers;

use std::sync::Arc;
use std::time::Instant;

pub use client::Client;
pub use listing::{Answer, Clusters, Filter, Host, Listing, Protocol};
pub use subscribers::{Interest, ServiceSink};

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::model::{Address, Instance, Kind, Limits, Namespace, Page, Paging, Result, ServiceKey};
use crate::state::{Change, Command, ServiceCommand, State};
use registry::Registry;

pub struct Naming {
    registry: Arc<Registry>,
    cluster: Arc<Cluster>,
    limits: Limits,
}

impl Naming {
    pub fn new(state: &Arc<State>, cluster: Arc<Cluster>, limits: Limits) -> Self {
        let registry = Arc::new(Registry::new(cluster.clock().clone()));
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
        Self { registry, cluster, limits }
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

    /// Forgets the services that have been empty for a while.
    pub fn sweep(&self, now: Instant) {
        self.registry.sweep(now);
    }

    /// Called before shutdown closes the sockets: from now on, a closing connection leaves its instances listed.
    pub fn freeze(&self) {
        self.registry.freeze();
    }
}
