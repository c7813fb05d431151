//! What one connection has registered and subscribed to.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::registered::{Registered, place};
use super::registry::Registry;
use super::subscribers::{ClientId, Subscriber};
use super::{Answer, Filter, Holder, Interest, Naming, ServiceSink};
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Address, ClientInfo, Instance, Kind, Limits, Result, ServiceKey, Set, SharedMap,
};

pub(super) struct Clients {
    pub by_id: SharedMap<ClientId, Arc<Holdings>>,
    pub registry: Arc<Registry>,
    pub limits: Limits,
}

pub(super) struct Holdings {
    pub info: Arc<ClientInfo>,
    pub registered: Mutex<Registered>,
    pub interests: Mutex<Set<Interest>>,
}

/// Dropping it removes its instances and ends its subscriptions.
pub struct Client {
    id: ClientId,
    holdings: Arc<Holdings>,
    sink: Arc<dyn ServiceSink>,
    all: Arc<Clients>,
    /// Where it subscribes from, which a selector asks.
    ip: OnceLock<IpAddr>,
}

impl Naming {
    pub fn client(&self, info: Arc<ClientInfo>, sink: Arc<dyn ServiceSink>) -> Client {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let id = ClientId::MIN.saturating_add(LAST_ID.fetch_add(1, Relaxed));
        let (registered, interests) = Default::default();
        let holdings = Arc::new(Holdings { info, registered, interests });
        self.clients.by_id.insert(id, holdings.clone());
        Client { id, holdings, sink, all: self.clients.clone(), ip: OnceLock::new() }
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
        instances.iter().try_for_each(|instance| instance.check(&self.all.limits))?;
        let mut registered = self.holdings.registered.lock();
        let mut batch = registered.make_batch(instances);
        let earlier = registered.get(&key);
        let count = registered.count() - earlier.len() + batch.len();
        self.all.limits.check_per_connection("instances", count)?;
        let shared_key = self.all.registry.update(&key, |service| {
            service.admit(&key, Kind::Ephemeral)?;
            for instance in &mut batch {
                *instance = service.claims.register(self.holder(), instance.clone());
            }
            for gone in earlier.iter().filter(|it| place(&batch, &it.address).is_none()) {
                service.claims.deregister(self.holder(), &gone.address);
            }
            Result::<_>::Ok(service.key().clone())
        })?;
        registered.edit(&shared_key, |held| *held = batch);
        Ok(())
    }

    /// The rest of a batch stays, and so does another client's claim on the same address.
    pub fn deregister(&self, caller: &Caller, key: &ServiceKey, address: &Address) -> Result<()> {
        caller.require(Action::Write, Resource::Service(key))?;
        let mut registered = self.holdings.registered.lock();
        // Also when it holds nothing: it may have registered the address on a node that has gone since.
        let shared_key = self.all.registry.update(key, |service| {
            service.claims.deregister(self.holder(), address);
            service.key().clone()
        });
        registered.edit(&shared_key, |held| drop(place(held, address).map(|at| held.remove(at))));
        Ok(())
    }

    pub fn subscribe(&self, caller: &Caller, interest: &Interest) -> Result<Answer> {
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        let mut interests = self.holdings.interests.lock();
        let count = interests.len() + usize::from(!interests.contains(interest));
        self.all.limits.check_per_connection("subscriptions", count)?;
        interests.insert(interest.clone());
        drop(interests);
        let subscriber = Subscriber { client: self.holdings.info.clone(), sink: self.sink.clone() };
        let ip = *self.ip.get_or_init(|| caller.ip());
        let answer = self.all.registry.update(&interest.service, |service| {
            service.subscribers.add(self.id, interest, subscriber);
            service.answer(&filter_of(interest), self.all.registry.now_ms())
        });
        Ok(answer.for_consumer(&self.all.registry, &interest.service, ip))
    }

    pub fn unsubscribe(&self, caller: &Caller, interest: &Interest) -> Result<Answer> {
        self.forget(interest);
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        let answer = self.all.registry.answer(&interest.service, &filter_of(interest));
        Ok(answer.for_consumer(&self.all.registry, &interest.service, caller.ip()))
    }

    /// Ends a subscription without an answer.
    pub fn forget(&self, interest: &Interest) {
        self.holdings.interests.lock().remove(interest);
        self.leave(interest);
    }

    /// The data to push, or `None` if the subscription has ended. The sink hears of the next change after it.
    pub fn pull(&self, interest: &Interest) -> Option<Answer> {
        let answer = self.all.registry.update(&interest.service, |service| {
            let subscribed = service.subscribers.caught_up(self.id, &interest.clusters);
            subscribed.then(|| service.answer(&filter_of(interest), self.all.registry.now_ms()))
        })?;
        Some(answer.for_consumer(&self.all.registry, &interest.service, *self.ip.get()?))
    }

    fn leave(&self, interest: &Interest) {
        self.all.registry.update(&interest.service, |service| {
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
        self.all.by_id.remove(&self.id);
        if self.all.registry.is_frozen() {
            return;
        }
        self.holdings.interests.lock().iter().for_each(|interest| self.leave(interest));
        for (key, batch) in self.holdings.registered.lock().iter() {
            self.all.registry.update(key, |service| {
                batch.iter().for_each(|it| service.claims.release(self.holder(), &it.address))
            });
        }
    }
}
