//! What one connection has registered and subscribed to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::registry::Registry;
use super::service::Holder;
use super::subscribers::{ClientId, Subscriber};
use super::{Answer, Filter, Interest, Naming, ServiceSink};
use crate::access::{Action, Caller, Resource};
use crate::model::{Address, ClientInfo, Instance, Kind, Limits, Map, Result, ServiceKey, Set};

/// Dropping it removes its instances and ends its subscriptions.
pub struct Client {
    id: ClientId,
    info: Arc<ClientInfo>,
    sink: Arc<dyn ServiceSink>,
    registry: Arc<Registry>,
    limits: Limits,
    /// The sorted addresses that it holds in each service.
    registered: Mutex<Map<ServiceKey, SmallVec<[Address; 1]>>>,
    interests: Mutex<Set<Interest>>,
}

impl Naming {
    pub fn client(&self, info: Arc<ClientInfo>, sink: Arc<dyn ServiceSink>) -> Client {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let (registered, interests) = Default::default();
        let (id, registry) = (LAST_ID.fetch_add(1, Relaxed), self.registry.clone());
        Client { id, info, sink, registry, limits: self.limits, registered, interests }
    }

    /// The clients of this node that subscribe to a service.
    pub fn subscribers(
        &self,
        caller: &Caller,
        key: &ServiceKey,
    ) -> Result<Vec<(Arc<ClientInfo>, super::Clusters)>> {
        caller.require(Action::Read, Resource::Service(key))?;
        let list = |service: &super::service::Service| {
            service
                .subscribers
                .iter()
                .map(|(client, clusters)| (client.clone(), clusters.clone()))
                .collect()
        };
        Ok(self.registry.read(key, list).unwrap_or_default())
    }
}

impl Client {
    /// Replaces whatever this client had registered in the service, in one step.
    pub fn register(
        &self,
        caller: &Caller,
        key: ServiceKey,
        instances: Vec<Instance>,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        instances.iter().try_for_each(|instance| instance.check(&self.limits))?;
        let mut addresses: SmallVec<[Address; 1]> =
            instances.iter().map(|it| it.address.clone()).collect();
        addresses.sort_unstable();
        addresses.dedup();

        let mut registered = self.registered.lock();
        self.registry.update(&key, |service| {
            service.admit(&key, Kind::Ephemeral)?;
            let earlier = registered.get(&key).into_iter().flatten();
            for address in earlier.filter(|address| addresses.binary_search(address).is_err()) {
                service.release(self.holder(), address);
            }
            instances
                .into_iter()
                .for_each(|instance| service.claim(self.holder(), Arc::new(instance)));
            Result::<()>::Ok(())
        })?;
        if addresses.is_empty() {
            registered.remove(&key);
        } else {
            registered.insert(key, addresses);
        }
        Ok(())
    }

    /// The rest of a batch stays, and so does another client's claim on the same address.
    pub fn deregister(&self, caller: &Caller, key: &ServiceKey, address: &Address) -> Result<()> {
        caller.require(Action::Write, Resource::Service(key))?;
        let mut registered = self.registered.lock();
        let Some(addresses) = registered.get_mut(key) else { return Ok(()) };
        let Ok(place) = addresses.binary_search(address) else { return Ok(()) };
        addresses.remove(place);
        if addresses.is_empty() {
            registered.remove(key);
        }
        self.registry.update(key, |service| service.release(self.holder(), address));
        Ok(())
    }

    pub fn subscribe(&self, caller: &Caller, interest: &Interest) -> Result<Answer> {
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        self.interests.lock().insert(interest.clone());
        let subscriber = Subscriber { client: self.info.clone(), sink: self.sink.clone() };
        Ok(self.registry.update(&interest.service, |service| {
            service.subscribers.add(self.id, interest, subscriber);
            service.answer(&filter_of(interest), self.registry.now_ms())
        }))
    }

    pub fn unsubscribe(&self, caller: &Caller, interest: &Interest) -> Result<Answer> {
        self.interests.lock().remove(interest);
        self.leave(interest);
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        Ok(self.registry.answer(&interest.service, &filter_of(interest)))
    }

    /// The data to push, or `None` if the subscription has ended. The sink hears of the next change after it.
    pub fn pull(&self, interest: &Interest) -> Option<Answer> {
        self.registry.update(&interest.service, |service| {
            let subscribed = service.subscribers.caught_up(self.id, &interest.clusters);
            subscribed.then(|| service.answer(&filter_of(interest), self.registry.now_ms()))
        })
    }

    fn leave(&self, interest: &Interest) {
        self.registry.update(&interest.service, |service| {
            service.subscribers.remove(self.id, &interest.clusters)
        });
    }

    fn holder(&self) -> Holder {
        Holder::Connection(self.id)
    }
}

fn filter_of(interest: &Interest) -> Filter {
    Filter { clusters: interest.clusters.clone(), healthy_only: false }
}

impl Drop for Client {
    fn drop(&mut self) {
        if self.registry.is_frozen() {
            return;
        }
        self.interests.lock().iter().for_each(|interest| self.leave(interest));
        for (key, addresses) in self.registered.lock().iter() {
            self.registry.update(key, |service| {
                addresses.iter().for_each(|address| service.release(self.holder(), address))
            });
        }
    }
}
