//! Who publishes and subscribes to what, for operators.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::claim::{Claim, Holder, Origin};
use super::registry::Registry;
use super::service::Service;
use super::{Clusters, Interest, Naming};
use crate::access::{Action, Caller, Resource};
use crate::cluster::Question;
use crate::model::{ClientInfo, Instance, Result, ServiceKey};

/// A client that keeps an instance listed.
#[derive(Clone, Debug)]
pub struct Publisher {
    /// A connection's id, or `ip:port#true` for heartbeats. Another node's connection is `node_number`.
    pub client_id: String,
    pub instance: Arc<Instance>,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct ClientReport {
    /// Known for this node's connections.
    pub info: Option<Arc<ClientInfo>>,
    pub published: Vec<(ServiceKey, Arc<Instance>)>,
    pub subscribed: Vec<Interest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WhoSubscribes(pub ServiceKey);

impl Question for WhoSubscribes {
    const NAME: &'static str = "who subscribes";
    type Answer = Vec<(Arc<ClientInfo>, Clusters)>;
}

impl Registry {
    pub fn subscribers(&self, key: &ServiceKey) -> Vec<(Arc<ClientInfo>, Clusters)> {
        let list = |service: &Service| {
            let all = service.subscribers.iter();
            all.map(|(client, clusters)| (client.clone(), clusters.clone())).collect()
        };
        self.read(key, list).unwrap_or_default()
    }
}

impl Naming {
    /// The gRPC connections of this node, oldest first.
    pub fn connections(&self, caller: &Caller) -> Result<Vec<Arc<ClientInfo>>> {
        caller.require(Action::Read, Resource::Server)?;
        let mut all: Vec<_> =
            self.clients.by_id.iter().map(|it| (*it.key(), it.info.clone())).collect();
        all.sort_unstable_by_key(|(id, _)| *id);
        Ok(all.into_iter().map(|(_, info)| info).collect())
    }

    /// The sorted ids of this node's connections and of everyone who publishes an ephemeral instance.
    pub fn client_ids(&self, caller: &Caller) -> Result<Vec<String>> {
        let mut ids: Vec<_> =
            self.connections(caller)?.iter().map(|it| it.id.to_string()).collect();
        self.registry.for_each(|service| {
            ids.extend(service.claims.standing().map(|claim| self.client_id(claim)));
        });
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// What one client publishes and subscribes to, or `None` if it is unknown.
    pub fn client_report(&self, caller: &Caller, id: &str) -> Result<Option<ClientReport>> {
        caller.require(Action::Read, Resource::Server)?;
        let mut report = ClientReport::default();
        let mut collect = |service: &Service| {
            let own = service.claims.standing().filter(|claim| self.client_id(claim) == id);
            report.published.extend(own.map(|it| (service.key().clone(), it.instance.clone())));
        };
        let connected = self.clients.by_id.iter().find(|it| it.info.id == id).map(|it| it.clone());
        match connected {
            Some(client) => {
                for (key, _) in client.registered.lock().iter() {
                    self.registry.read(key, &mut collect);
                }
                report.subscribed = client.interests.lock().iter().cloned().collect();
                report.info = Some(client.info.clone());
            }
            None => self.registry.for_each(collect),
        }
        report.published.sort_by(|a, b| a.0.cmp(&b.0));
        report.subscribed.sort_by(|a, b| a.service.cmp(&b.service));
        Ok((report.info.is_some() || !report.published.is_empty()).then_some(report))
    }

    /// Who publishes the ephemeral instances of a service, in order of address.
    pub fn publishers(&self, caller: &Caller, key: &ServiceKey) -> Result<Vec<Publisher>> {
        caller.require(Action::Read, Resource::Service(key))?;
        let publisher = |claim: &Claim| Publisher {
            client_id: self.client_id(claim),
            instance: claim.instance.clone(),
            origin: claim.origin(),
        };
        let list = |service: &Service| service.claims.standing().map(publisher).collect();
        Ok(self.registry.read(key, list).unwrap_or_default())
    }

    /// The clients that subscribe to a service, on this node and on every peer that answers.
    pub async fn subscribers(
        &self,
        caller: &Caller,
        key: &ServiceKey,
    ) -> Result<Vec<(Arc<ClientInfo>, Clusters)>> {
        caller.require(Action::Read, Resource::Service(key))?;
        let mut all = self.registry.subscribers(key);
        let gathered = self.cluster.ask_all(&WhoSubscribes(key.clone())).await;
        all.extend(gathered.answers.into_iter().flat_map(|(_, theirs)| theirs));
        all.sort_by(|a, b| (&a.0.id, a.1.as_str()).cmp(&(&b.0.id, b.1.as_str())));
        Ok(all)
    }

    fn client_id(&self, claim: &Claim) -> String {
        let Holder::Connection(number) = claim.holder else {
            return format!("{}#true", claim.instance.address);
        };
        match self.clients.by_id.get(&number).filter(|_| *claim.run == self.registry.local.run) {
            Some(client) => client.info.id.to_string(),
            None => format!("{:016x}_{number}", claim.run.node),
        }
    }
}
