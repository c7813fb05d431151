//! What one connection has registered and subscribed to.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::registry::Registry;
use super::subscribers::{ClientId, Subscriber};
use super::{Answer, Filter, Holder, Interest, Naming, ServiceSink};
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Address, ClientInfo, Instance, Kind, Limits, Result, ServiceKey, Set, SharedMap, SmallMap,
};

pub(super) type Clients = SharedMap<ClientId, Arc<Holdings>>;

pub(super) struct Holdings {
    pub info: Arc<ClientInfo>,
    pub registered: Mutex<Registered>,
    pub interests: Mutex<Set<Interest>>,
}

#[derive(Default)]
pub(super) struct Registered {
    /// What the client holds in each service, in order of address.
    pub instances: SmallMap<ServiceKey, Batch>,
    count: usize,
    latest: Option<Arc<Instance>>,
}

type Batch = SmallVec<[Arc<Instance>; 1]>;

fn place(batch: &[Arc<Instance>], address: &Address) -> Option<usize> {
    batch.binary_search_by(|instance| instance.address.cmp(address)).ok()
}

impl Registered {
    /// A provider of many services usually registers the very same instance in each.
    fn share(&mut self, instance: Instance) -> Arc<Instance> {
        self.latest.take_if(|latest| **latest != instance);
        self.latest.get_or_insert_with(|| Arc::new(instance)).clone()
    }
}

/// Dropping it removes its instances and ends its subscriptions.
pub struct Client {
    id: ClientId,
    holdings: Arc<Holdings>,
    sink: Arc<dyn ServiceSink>,
    registry: Arc<Registry>,
    clients: Arc<Clients>,
    limits: Limits,
    /// Where it subscribes from, which a selector asks.
    ip: OnceLock<IpAddr>,
}

impl Naming {
    pub fn client(&self, info: Arc<ClientInfo>, sink: Arc<dyn ServiceSink>) -> Client {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let id = ClientId::MIN.saturating_add(LAST_ID.fetch_add(1, Relaxed));
        let (registered, interests) = Default::default();
        let holdings = Arc::new(Holdings { info, registered, interests });
        self.clients.insert(id, holdings.clone());
        let (registry, clients) = (self.registry.clone(), self.clients.clone());
        Client { id, holdings, sink, registry, clients, limits: self.limits, ip: OnceLock::new() }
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
        let mut registered = self.holdings.registered.lock();
        // Of two at one address, the later counts.
        let mut batch: Batch = instances.into_iter().rev().map(|it| registered.share(it)).collect();
        batch.sort_by(|a, b| a.address.cmp(&b.address));
        batch.dedup_by(|a, b| a.address == b.address);

        let earlier = registered.instances.get(&key).map_or(&[][..], |earlier| earlier);
        let count = registered.count - earlier.len() + batch.len();
        self.limits.check_per_connection("instances", count)?;
        let shared_key = self.registry.update(&key, |service| {
            service.admit(&key, Kind::Ephemeral)?;
            for instance in &mut batch {
                *instance = service.claims.register(self.holder(), instance.clone());
            }
            for gone in earlier.iter().filter(|it| place(&batch, &it.address).is_none()) {
                service.claims.deregister(self.holder(), &gone.address);
            }
            Result::<_>::Ok(service.key().clone())
        })?;
        registered.count = count;
        if batch.is_empty() {
            registered.instances.remove(&key);
        } else {
            registered.instances.insert(shared_key, batch);
        }
        Ok(())
    }

    /// The rest of a batch stays, and so does another client's claim on the same address.
    pub fn deregister(&self, caller: &Caller, key: &ServiceKey, address: &Address) -> Result<()> {
        caller.require(Action::Write, Resource::Service(key))?;
        let Registered { instances, count, .. } = &mut *self.holdings.registered.lock();
        if let Some(held) = instances.get_mut(key)
            && let Some(place) = place(held, address)
        {
            held.remove(place);
            *count -= 1;
            if held.is_empty() {
                instances.remove(key);
            }
        }
        // Also when it holds nothing: it may have registered the address on a node that has gone since.
        self.registry.update(key, |service| service.claims.deregister(self.holder(), address));
        Ok(())
    }

    pub fn subscribe(&self, caller: &Caller, interest: &Interest) -> Result<Answer> {
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        let mut interests = self.holdings.interests.lock();
        let count = interests.len() + usize::from(!interests.contains(interest));
        self.limits.check_per_connection("subscriptions", count)?;
        interests.insert(interest.clone());
        drop(interests);
        let subscriber = Subscriber { client: self.holdings.info.clone(), sink: self.sink.clone() };
        let ip = *self.ip.get_or_init(|| caller.ip());
        let answer = self.registry.update(&interest.service, |service| {
            service.subscribers.add(self.id, interest, subscriber);
            service.answer(&filter_of(interest), self.registry.now_ms())
        });
        Ok(answer.for_consumer(&self.registry, &interest.service, ip))
    }

    pub fn unsubscribe(&self, caller: &Caller, interest: &Interest) -> Result<Answer> {
        self.forget(interest);
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        let answer = self.registry.answer(&interest.service, &filter_of(interest));
        Ok(answer.for_consumer(&self.registry, &interest.service, caller.ip()))
    }

    /// Ends a subscription without an answer.
    pub fn forget(&self, interest: &Interest) {
        self.holdings.interests.lock().remove(interest);
        self.leave(interest);
    }

    /// The data to push, or `None` if the subscription has ended. The sink hears of the next change after it.
    pub fn pull(&self, interest: &Interest) -> Option<Answer> {
        let answer = self.registry.update(&interest.service, |service| {
            let subscribed = service.subscribers.caught_up(self.id, &interest.clusters);
            subscribed.then(|| service.answer(&filter_of(interest), self.registry.now_ms()))
        })?;
        Some(answer.for_consumer(&self.registry, &interest.service, *self.ip.get()?))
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
        self.clients.remove(&self.id);
        if self.registry.is_frozen() {
            return;
        }
        self.holdings.interests.lock().iter().for_each(|interest| self.leave(interest));
        for (key, batch) in self.holdings.registered.lock().instances.iter() {
            self.registry.update(key, |service| {
                batch.iter().for_each(|it| service.claims.release(self.holder(), &it.address))
            });
        }
    }
}
