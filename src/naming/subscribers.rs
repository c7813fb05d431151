//! The subscribers of one service.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::Clusters;
use crate::metrics::{self, Held};
use crate::model::{ClientInfo, Map, ServiceKey};

/// What one subscription asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interest {
    pub service: ServiceKey,
    pub clusters: Clusters,
}

/// Where a client's notices go. It is called under the service's lock, so it must only take note.
pub trait ServiceSink: Send + Sync + 'static {
    /// Not called again for this interest until `Client::pull` has read the service.
    fn changed(&self, interest: &Interest);
}

/// Never 0, which leaves room to tell a `Holder` from a heartbeat in the same word.
pub(super) type ClientId = NonZeroU64;
type SubscriptionId = (ClientId, Clusters);

pub(super) struct Subscriber {
    pub client: Arc<ClientInfo>,
    pub sink: Arc<dyn ServiceSink>,
}

/// Boxed, since many services have none.
#[derive(Default)]
pub(super) struct Subscribers(Option<Box<Groups>>);

/// Kept in two maps, so that a run of changes costs nothing for those who have yet to read the first.
struct Groups {
    current: Map<SubscriptionId, Subscriber>,
    told: Map<SubscriptionId, Subscriber>,
    counted: Held,
}

impl Groups {
    fn new() -> Box<Self> {
        let (current, told) = Default::default();
        Box::new(Self { current, told, counted: metrics::SUBSCRIPTIONS.hold(0) })
    }

    fn recount(&mut self) -> usize {
        let count = self.current.len() + self.told.len();
        self.counted.set(count);
        count
    }
}

impl Subscribers {
    /// Tells the newcomer at once: the Rust SDK fills its cache from pushes only.
    pub fn add(&mut self, client: ClientId, interest: &Interest, subscriber: Subscriber) {
        let (all, id) =
            (self.0.get_or_insert_with(Groups::new), (client, interest.clusters.clone()));
        subscriber.sink.changed(interest);
        all.current.remove(&id);
        all.told.insert(id, subscriber);
        all.recount();
    }

    pub fn remove(&mut self, client: ClientId, clusters: &Clusters) {
        let id = (client, clusters.clone());
        self.0.take_if(|all| {
            all.current.remove(&id);
            all.told.remove(&id);
            all.recount() == 0
        });
    }

    pub fn tell(&mut self, service: &ServiceKey) {
        let Some(all) = self.0.as_mut().filter(|all| !all.current.is_empty()) else { return };
        for (id, subscriber) in all.current.drain() {
            subscriber.sink.changed(&Interest { service: service.clone(), clusters: id.1.clone() });
            all.told.insert(id, subscriber);
        }
    }

    /// Notes that a subscriber has read the service. Returns whether it is still subscribed.
    pub fn caught_up(&mut self, client: ClientId, clusters: &Clusters) -> bool {
        let (Some(all), id) = (&mut self.0, (client, clusters.clone())) else { return false };
        match all.told.remove(&id) {
            Some(subscriber) => {
                all.current.insert(id, subscriber);
                true
            }
            None => all.current.contains_key(&id),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<ClientInfo>, &Clusters)> {
        let all = self.0.iter().flat_map(|all| all.current.iter().chain(&all.told));
        all.map(|((_, clusters), subscriber)| (&subscriber.client, clusters))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}
