//! One service: its ephemeral and stored sides, and the listings made from them.

use std::sync::Arc;

use super::claims::Claims;
use super::listings::Edition;
use super::local::Local;
use super::subscribers::Subscribers;
use super::{Answer, Filter, Host, Listing};
use crate::model::{
    Address, Error, Instance, Kind, Result, ServiceKey, ServiceSettings, StoredService,
};

pub(super) struct Service {
    pub claims: Claims,
    stored: Option<Arc<StoredService>>,
    pub subscribers: Subscribers,
    /// Of the version last shown.
    edition: Option<Edition>,
    /// Counts the changes that consumers can see, other than those of `claims`.
    changes: u64,
    /// The version last shown to anyone, and the time that it was stamped with.
    shown: (u64, u64),
}

impl Service {
    pub fn new(key: ServiceKey, local: Arc<Local>) -> Self {
        // The latest stamp that anyone can have seen on this service while it was unknown.
        let shown = (0, local.clock.now_ms());
        let (edition, stored, subscribers, changes) = Default::default();
        Self { claims: Claims::new(key, local), stored, subscribers, edition, changes, shown }
    }

    pub fn key(&self) -> &ServiceKey {
        &self.claims.key
    }

    /// Rises with each change that consumers can see.
    pub fn version(&self) -> u64 {
        self.changes + self.claims.version()
    }

    pub fn last_stamp_ms(&self) -> u64 {
        self.shown.1
    }

    pub fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.stored.is_none()
    }

    /// Unlike `is_empty`, it ignores what is kept only to settle matters between nodes, and left-over overrides.
    pub fn is_present(&self) -> bool {
        self.instance_count() > 0 || self.settings().is_some()
    }

    /// An address that is of both kinds counts twice.
    pub fn instance_count(&self) -> usize {
        self.claims.shown_count() + self.stored.as_ref().map_or(0, |stored| stored.instances.len())
    }

    pub fn settings(&self) -> Option<&Arc<ServiceSettings>> {
        self.stored.as_ref()?.settings.as_ref()
    }

    /// A service holds one kind of instance, unless an operator made or configured it.
    pub fn admit(&self, key: &ServiceKey, kind: Kind) -> Result<()> {
        let (holds_other, other) = match kind {
            Kind::Ephemeral => (
                self.stored.as_ref().is_some_and(|stored| !stored.instances.is_empty()),
                "persistent",
            ),
            Kind::Persistent => (self.claims.shown().next().is_some(), "ephemeral"),
        };
        if holds_other && self.settings().is_none() {
            return Err(Error::invalid(
                "ephemeral",
                format_args!("does not fit service {key}, which holds {other} instances"),
            ));
        }
        Ok(())
    }

    pub fn set_stored(&mut self, stored: Option<Arc<StoredService>>) {
        self.index_stored(false);
        self.stored = stored;
        self.index_stored(true);
        self.changed();
    }

    fn changed(&mut self) {
        self.changes += 1;
    }

    pub fn fill_by_host(&self) {
        for address in self.claims.addresses() {
            self.claims.local.by_host.set(self.key(), address, Kind::Ephemeral, true);
        }
        self.index_stored(true);
    }

    fn index_stored(&self, present: bool) {
        let index = &self.claims.local.by_host;
        if let Some(stored) = self.stored.as_ref().filter(|_| index.is_wanted()) {
            for address in stored.instances.keys() {
                index.set(self.key(), address, Kind::Persistent, present);
            }
        }
    }

    /// The instance at an address, as it was registered.
    pub fn registered(&self, address: &Address) -> Option<Arc<Instance>> {
        let ephemeral = self.claims.shown_at(address).map(|claim| &claim.instance);
        ephemeral.or_else(|| self.stored.as_ref()?.instances.get(address)).cloned()
    }

    pub fn host(&self, address: &Address) -> Option<Host> {
        let origin = self.claims.shown_at(address).map(|claim| claim.origin());
        let kind = if origin.is_some() { Kind::Ephemeral } else { Kind::Persistent };
        Some(Host { instance: self.overlaid(&self.registered(address)?), kind, origin })
    }

    fn overlaid(&self, instance: &Arc<Instance>) -> Arc<Instance> {
        match self.stored.as_ref().and_then(|stored| stored.overlays.get(&instance.address)) {
            Some(overlay) => Arc::new(overlay.over(instance)),
            None => instance.clone(),
        }
    }

    /// Every instance in order of address. Where one address is of both kinds, the ephemeral one is shown.
    pub fn hosts(&self) -> Vec<Host> {
        let host = |instance: &Arc<Instance>, kind, origin| Host {
            instance: self.overlaid(instance),
            kind,
            origin,
        };
        let shown = self.claims.shown();
        let mut hosts: Vec<Host> = shown
            .map(|claim| host(&claim.instance, Kind::Ephemeral, Some(claim.origin())))
            .collect();
        if let Some(stored) = self.stored.as_ref().filter(|stored| !stored.instances.is_empty()) {
            hosts.extend(
                stored.instances.values().map(|instance| host(instance, Kind::Persistent, None)),
            );
            hosts.sort_by(|a, b| a.instance.address.cmp(&b.instance.address));
            hosts.dedup_by(|a, b| a.instance.address == b.instance.address);
        }
        hosts
    }

    pub fn answer(&mut self, filter: &Filter, now_ms: u64) -> Answer {
        let (shown_version, shown_ms) = self.shown;
        let time_ms = now_ms.max(shown_ms + u64::from(shown_version != self.version()));
        let edition = self.edition.take().filter(|_| shown_version == self.version());
        let edition = edition.unwrap_or_default();
        self.shown = (self.version(), time_ms);
        let make = || Listing::select(self.hosts(), self.settings().cloned(), filter);
        let question = (self.key().clone(), filter.clone());
        let listing = self.claims.local.listings.get_or_make(question, &edition, make);
        self.edition = Some(edition);
        Answer { listing, time_ms }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naming::Holder;
    use crate::naming::registry::Registry;

    fn weighing(weight: f64) -> Arc<Instance> {
        Arc::new(Instance { weight, ..Instance::at(Address::new("127.0.0.1", 80).unwrap()) })
    }

    #[test]
    fn each_version_is_stamped_later_even_when_the_clock_stands_or_falls() {
        let key = ServiceKey::new("", "", "cart").unwrap();
        let mut service =
            Service { shown: (0, 1000), ..Service::new(key, Registry::alone().local) };
        let mut stamps = vec![1000];
        for (weight, now_ms) in [(1.0, 1000), (2.0, 1000), (3.0, 400), (4.0, 2000)] {
            service.claims.register(Holder::numbered(1), weighing(weight));
            stamps.push(service.answer(&Filter::default(), now_ms).time_ms);
        }
        assert_eq!(stamps, [1000, 1001, 1002, 1003, 2000]);
    }
}
