//! All services, each behind the lock of its shard, and the sorted directory of their names.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use dashmap::Entry;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::claim::Run;
use super::journal::Record;
use super::local::Local;
use super::service::Service;
use super::{Answer, Filter};
use crate::metrics::{self, Held};
use crate::model::{ServiceKey, SharedMap};

/// As in Nacos, a service stays in the directory for a while after its last instance has gone.
const LINGER: Duration = Duration::from_secs(60);

struct Slot {
    service: Service,
    standing: Standing,
    /// Whether `Registry::emptied` holds it.
    awaits_sweep: bool,
    instances: Held,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// Only subscribers know of it.
    Unlisted,
    Listed,
    EmptySince(Instant),
}

/// A service's lock is taken before the directory's or the queue's, never after.
pub(super) struct Registry {
    slots: SharedMap<ServiceKey, Box<Slot>>,
    directory: RwLock<BTreeSet<ServiceKey>>,
    emptied: Mutex<VecDeque<(Instant, ServiceKey)>>,
    pub local: Arc<Local>,
    pub observers: super::presence::Observers,
    frozen: AtomicBool,
}

impl Registry {
    pub fn new(local: Local) -> Self {
        let (slots, directory, emptied, frozen) = Default::default();
        Self {
            observers: Default::default(),
            slots,
            directory,
            emptied,
            local: Arc::new(local),
            frozen,
        }
    }

    #[cfg(test)]
    pub fn alone() -> Self {
        Self::new(Local::new(Run { node: 1, id: 1 }, Arc::default()))
    }

    pub fn now_ms(&self) -> u64 {
        self.local.clock.now_ms()
    }

    pub fn directory(&self) -> RwLockReadGuard<'_, BTreeSet<ServiceKey>> {
        self.directory.read()
    }

    pub fn read<T>(&self, key: &ServiceKey, read: impl FnOnce(&Service) -> T) -> Option<T> {
        self.slots.get(key).map(|slot| read(&slot.service))
    }

    /// Visits every service, in no order.
    pub fn for_each(&self, mut visit: impl FnMut(&Service)) {
        self.slots.iter().for_each(|slot| visit(&slot.service));
    }

    pub fn answer(&self, key: &ServiceKey, filter: &Filter) -> Answer {
        // Read first, so that a service created meanwhile is stamped later than this empty answer.
        let time_ms = self.now_ms();
        match self.slots.get_mut(key) {
            Some(mut slot) => slot.service.answer(filter, time_ms),
            None => Answer { listing: Arc::default(), time_ms },
        }
    }

    /// The one way to change a service: it is created and dropped as needed, and its subscribers are told.
    pub fn update<T>(&self, key: &ServiceKey, change: impl FnOnce(&mut Service) -> T) -> T {
        self.update_slot(key, |slot| change(&mut slot.service))
    }

    fn update_slot<T>(&self, key: &ServiceKey, change: impl FnOnce(&mut Slot) -> T) -> T {
        let mut entry = match self.slots.entry(key.clone()) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => {
                let service = Service::new(key.clone(), self.local.clone());
                entry.insert_entry(Box::new(Slot {
                    service,
                    standing: Standing::Unlisted,
                    awaits_sweep: false,
                    instances: metrics::INSTANCES.hold(0),
                }))
            }
        };
        let slot = entry.get_mut();
        let (version, was_present) = (slot.service.version(), slot.service.is_present());
        let result = change(slot);
        if slot.service.version() != version {
            slot.service.subscribers.tell(key);
            self.observers.tell(key, was_present, slot.service.is_present());
        }
        slot.instances.set(slot.service.instance_count());
        self.update_standing(key, slot);
        if slot.standing == Standing::Unlisted && slot.service.subscribers.is_empty() {
            self.local.clock.observe(slot.service.last_stamp_ms());
            entry.remove();
        }
        result
    }

    fn update_standing(&self, key: &ServiceKey, slot: &mut Slot) {
        match (slot.standing, slot.service.is_empty()) {
            (Standing::Unlisted, false) => {
                self.directory.write().insert(key.clone());
                slot.standing = Standing::Listed;
            }
            (Standing::EmptySince(_), false) => slot.standing = Standing::Listed,
            (Standing::Listed, true) => slot.standing = Standing::EmptySince(Instant::now()),
            _ => {}
        }
        if let (Standing::EmptySince(since), false) = (slot.standing, slot.awaits_sweep) {
            slot.awaits_sweep = true;
            self.emptied.lock().push_back((since + LINGER, key.clone()));
        }
    }

    /// Takes in another run's claim, and gives the record the service's own key, so that all share one.
    pub fn merge(&self, run: Run, provisional: bool, record: &mut Record) {
        record.service = self.update(&record.service, |service| {
            service.claims.merge(run, provisional, record);
            service.key().clone()
        });
    }

    /// Lets time pass, and deals with the claims whose timers are due.
    pub fn advance(&self, elapsed: Duration) {
        if self.is_frozen() {
            return;
        }
        for timer in self.local.timers.advance(elapsed) {
            self.update(&timer.service, |service| service.claims.fire(&timer));
        }
    }

    pub fn sweep(&self, now: Instant) {
        let next_due = || self.emptied.lock().pop_front_if(|(due, _)| *due <= now);
        while let Some((_, key)) = next_due() {
            self.update_slot(&key, |slot| {
                slot.awaits_sweep = false;
                if matches!(slot.standing, Standing::EmptySince(since) if since + LINGER <= now) {
                    slot.standing = Standing::Unlisted;
                    self.directory.write().remove(&key);
                }
            });
        }
    }

    /// A service that was deleted does not linger.
    pub fn unlist_if_empty(&self, key: &ServiceKey) {
        self.update_slot(key, |slot| {
            if !slot.service.is_present() {
                slot.standing = Standing::Unlisted;
                self.directory.write().remove(key);
            }
        });
    }

    pub fn freeze(&self) {
        self.frozen.store(true, SeqCst);
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.load(SeqCst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Address, Instance};
    use crate::naming::Holder;

    #[test]
    fn an_empty_service_lingers_and_then_leaves_nothing_behind() {
        let registry = Registry::alone();
        let (key, address) =
            (ServiceKey::new("", "", "cart").unwrap(), Address::new("127.0.0.1", 80).unwrap());
        registry.update(&key, |service| {
            service.claims.register(Holder::numbered(1), Arc::new(Instance::at(address.clone())))
        });
        let before = Instant::now();
        registry.update(&key, |service| service.claims.release(Holder::numbered(1), &address));

        registry.sweep(before + LINGER / 2);
        assert!(registry.directory().contains(&key));
        registry.sweep(Instant::now() + LINGER);
        assert!(registry.directory().is_empty() && registry.slots.is_empty());
    }
}
