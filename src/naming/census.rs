//! How much the registry holds.

use super::{Holder, Naming};
use crate::access::{Action, Caller, Resource};
use crate::model::{Kind, Result, Set};

#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub services: usize,
    pub instances: usize,
    /// On this node.
    pub subscriptions: usize,
    pub connections: usize,
    /// Distinct addresses that beat, and that are persistent.
    pub beating_addresses: usize,
    pub persistent_addresses: usize,
    /// The instances that this node holds, times or probes.
    pub own_instances: usize,
}

impl Naming {
    /// Visits every instance.
    pub fn census(&self, caller: &Caller) -> Result<Census> {
        caller.require(Action::Read, Resource::Server)?;
        let services = self.registry.directory().len();
        let mut census =
            Census { services, connections: self.clients.by_id.len(), ..Census::default() };
        let (mut beating, mut persistent) = (Set::default(), Set::default());
        self.registry.for_each(|service| {
            census.subscriptions += service.subscribers.iter().count();
            let is_owner = self.owns(service.key());
            for host in service.hosts() {
                census.instances += 1;
                let is_own = host.origin.map_or(is_owner, |it| it.node == self.cluster.node_id());
                census.own_instances += usize::from(is_own);
                if host.kind == Kind::Persistent {
                    persistent.insert(host.instance.address.clone());
                } else if host.origin.is_some_and(|origin| origin.holder == Holder::Heartbeat) {
                    beating.insert(host.instance.address.clone());
                }
            }
        });
        let (beating_addresses, persistent_addresses) = (beating.len(), persistent.len());
        Ok(Census { beating_addresses, persistent_addresses, ..census })
    }
}
