//! The subscribers of one service.

use std::sync::Arc;

use super::Clusters;
use crate::model::{ClientInfo, Map, ServiceKey};

/// What one subscription asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Interest {
    pub service: ServiceKey,
    pub clusters: Clusters,
}

/// Where a client's notices go. It is called under the service's lock, so it must only take note.
pub trait ServiceSink: Send + Sync + 'static {
    /// Not called again for this interest until `Client::pull` has read the service.
    fn changed(&self, interest: &Interest);
}

pub(super) type ClientId = u64;
type SubscriptionId = (ClientId, Clusters);

pub(super) struct Subscriber {
    pub client: Arc<ClientInfo>,
    pub sink: Arc<dyn ServiceSink>,
}

/// Kept in two maps, so that a run of changes costs nothing for those who have yet to read the first.
#[derive(Default)]
pub(super) struct Subscribers {
    current: Map<SubscriptionId, Subscriber>,
    told: Map<SubscriptionId, Subscriber>,
}

impl Subscribers {
    /// Tells the newcomer at once: the Rust SDK fills its cache from pushes only.
    pub fn add(&mut self, client: ClientId, interest: &Interest, subscriber: Subscriber) {
        let id = (client, interest.clusters.clone());
        subscriber.sink.changed(interest);
        self.current.remove(&id);
        self.told.insert(id, subscriber);
    }

    pub fn remove(&mut self, client: ClientId, clusters: &Clusters) {
        let id = (client, clusters.clone());
        self.current.remove(&id);
        self.told.remove(&id);
    }

    pub fn tell(&mut self, service: &ServiceKey) {
        if self.current.is_empty() {
            return;
        }
        for (id, subscriber) in self.current.drain() {
            subscriber.sink.changed(&Interest { service: service.clone(), clusters: id.1.clone() });
            self.told.insert(id, subscriber);
        }
    }

    /// Notes that a subscriber has read the service. Returns whether it is still subscribed.
    pub fn caught_up(&mut self, client: ClientId, clusters: &Clusters) -> bool {
        let id = (client, clusters.clone());
        match self.told.remove(&id) {
            Some(subscriber) => {
                self.current.insert(id, subscriber);
                true
            }
            None => self.current.contains_key(&id),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ClientInfo>, &Clusters)> {
        self.current
            .iter()
            .chain(&self.told)
            .map(|((_, clusters), subscriber)| (&subscriber.client, clusters))
    }

    pub fn len(&self) -> usize {
        self.current.len() + self.told.len()
    }

    pub fn is_empty(&self) -> bool {
        self.current.is_empty() && self.told.is_empty()
    }
}
