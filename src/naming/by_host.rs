//! Finds instances by their IP. The index is kept only from the first time that someone asks.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Once};

use compact_str::CompactString;

use super::registry::Registry;
use crate::model::{Address, Instance, Kind, ServiceKey, Set, SharedMap};

#[derive(PartialEq, Eq, Hash)]
struct Entry {
    service: ServiceKey,
    address: Address,
    stored: bool,
}

pub(super) struct ByHost {
    wanted: AtomicBool,
    filled: Once,
    entries: SharedMap<CompactString, Set<Entry>>,
}

impl Default for ByHost {
    fn default() -> Self {
        Self { wanted: false.into(), filled: Once::new(), entries: SharedMap::default() }
    }
}

impl ByHost {
    pub fn is_wanted(&self) -> bool {
        self.wanted.load(SeqCst)
    }

    /// Called under the service's lock.
    pub fn set(&self, service: &ServiceKey, address: &Address, kind: Kind, present: bool) {
        if !self.is_wanted() {
            return;
        }
        let (host, stored) = (address.host(), kind == Kind::Persistent);
        let entry = Entry { service: service.clone(), address: address.clone(), stored };
        if present {
            self.entries.entry(host.into()).or_default().insert(entry);
        } else {
            self.entries.remove_if_mut(host, |_, entries| {
                entries.remove(&entry);
                entries.is_empty()
            });
        }
    }
}

impl Registry {
    /// Every instance at `ip`, of either kind, as it was registered. Never call it under a service's lock.
    pub fn instances_at(&self, ip: &str) -> Vec<(ServiceKey, Arc<Instance>)> {
        let index = &self.local.by_host;
        index.filled.call_once(|| {
            index.wanted.store(true, SeqCst);
            self.for_each(|service| service.fill_by_host());
        });
        let mut places: Vec<(ServiceKey, Address)> = Vec::new();
        if let Some(entries) = index.entries.get(ip) {
            places.extend(entries.iter().map(|it| (it.service.clone(), it.address.clone())));
        }
        places.sort_unstable();
        places.dedup();
        let find = |(key, address)| {
            let instance = self.read(&key, |service| service.registered(&address))??;
            Some((key, instance))
        };
        places.into_iter().filter_map(find).collect()
    }
}
