//! One service: who claims which address, and the listings made from that. No locks, no clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::subscribers::{ClientId, Subscribers};
use super::{Answer, Filter, Host, Listing};
use crate::model::{
    Address, Error, Instance, Kind, Result, ServiceKey, ServiceSettings, StoredService,
};

/// Filters are the clients' to choose, so only so many listings are kept.
const MOST_LISTINGS: usize = 16;

/// Who keeps an ephemeral instance alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    Connection(ClientId),
}

struct Claim {
    holder: Holder,
    instance: Arc<Instance>,
}

pub(super) struct Service {
    /// The claims on each address, oldest first. The last is the one shown.
    claims: BTreeMap<Address, SmallVec<[Claim; 1]>>,
    stored: Option<Arc<StoredService>>,
    pub subscribers: Subscribers,
    listings: Vec<(Filter, Arc<Listing>)>,
    /// Rises with each change that consumers can see.
    version: u64,
    /// The version last shown to anyone, and the time that it was stamped with.
    shown: (u64, u64),
}

impl Service {
    /// `now_ms` is the latest stamp that anyone can have seen on this service while it was unknown.
    pub fn new(now_ms: u64) -> Self {
        let (claims, subscribers) = Default::default();
        Self {
            claims,
            stored: None,
            subscribers,
            listings: Vec::new(),
            version: 0,
            shown: (0, now_ms),
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn last_stamp_ms(&self) -> u64 {
        self.shown.1
    }

    pub fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.stored.is_none()
    }

    fn settings(&self) -> Option<&ServiceSettings> {
        self.stored.as_ref()?.settings.as_deref()
    }

    /// A service holds one kind of instance, unless an operator made or configured it.
    pub fn admit(&self, key: &ServiceKey, kind: Kind) -> Result<()> {
        let (holds_other, other) = match kind {
            Kind::Ephemeral => (
                self.stored.as_ref().is_some_and(|stored| !stored.instances.is_empty()),
                "persistent",
            ),
            Kind::Persistent => (!self.claims.is_empty(), "ephemeral"),
        };
        if holds_other && self.settings().is_none() {
            return Err(Error::invalid(
                "ephemeral",
                format_args!("does not fit service {key}, which holds {other} instances"),
            ));
        }
        Ok(())
    }

    pub fn claim(&mut self, holder: Holder, instance: Arc<Instance>) {
        let claims = self.claims.entry(instance.address.clone()).or_default();
        let is_news = claims.last().is_none_or(|shown| shown.instance != instance);
        claims.retain(|claim| claim.holder != holder);
        claims.push(Claim { holder, instance });
        if is_news {
            self.changed();
        }
    }

    pub fn release(&mut self, holder: Holder, address: &Address) {
        let Some(claims) = self.claims.get_mut(address) else { return };
        let Some(place) = claims.iter().position(|claim| claim.holder == holder) else { return };
        let released = claims.remove(place);
        let is_news = place == claims.len()
            && claims.last().is_none_or(|shown| shown.instance != released.instance);
        if claims.is_empty() {
            self.claims.remove(address);
        }
        if is_news {
            self.changed();
        }
    }

    pub fn set_stored(&mut self, stored: Option<Arc<StoredService>>) {
        self.stored = stored;
        self.changed();
    }

    fn changed(&mut self) {
        self.version += 1;
        self.listings.clear();
    }

    /// Every instance in order of address. Where one address is of both kinds, the ephemeral one is shown.
    pub fn hosts(&self) -> Vec<Host> {
        let host = |instance: &Arc<Instance>, kind| Host { instance: instance.clone(), kind };
        let shown = self.claims.values().filter_map(|claims| claims.last());
        let mut hosts: Vec<Host> =
            shown.map(|claim| host(&claim.instance, Kind::Ephemeral)).collect();
        if let Some(stored) = self.stored.as_ref().filter(|stored| !stored.instances.is_empty()) {
            hosts
                .extend(stored.instances.values().map(|instance| host(instance, Kind::Persistent)));
            hosts.sort_by(|a, b| a.instance.address.cmp(&b.instance.address));
            hosts.dedup_by(|a, b| a.instance.address == b.instance.address);
        }
        hosts
    }

    pub fn answer(&mut self, filter: &Filter, now_ms: u64) -> Answer {
        let (shown_version, shown_ms) = self.shown;
        let time_ms = now_ms.max(shown_ms + u64::from(shown_version != self.version));
        self.shown = (self.version, time_ms);
        Answer { listing: self.listing(filter), time_ms }
    }

    fn listing(&mut self, filter: &Filter) -> Arc<Listing> {
        if let Some((_, listing)) = self.listings.iter().find(|(made_for, _)| made_for == filter) {
            return listing.clone();
        }
        let listing = Arc::new(Listing::select(self.hosts(), self.settings(), filter));
        if self.listings.len() == MOST_LISTINGS {
            self.listings.remove(0);
        }
        self.listings.push((filter.clone(), listing.clone()));
        listing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weighing(weight: f64) -> Arc<Instance> {
        Arc::new(Instance { weight, ..Instance::at(Address::new("127.0.0.1", 80).unwrap()) })
    }

    #[test]
    fn each_version_is_stamped_later_even_when_the_clock_stands_or_falls() {
        let mut service = Service::new(1000);
        let mut stamps = vec![1000];
        for (weight, now_ms) in [(1.0, 1000), (2.0, 1000), (3.0, 400), (4.0, 2000)] {
            service.claim(Holder::Connection(1), weighing(weight));
            stamps.push(service.answer(&Filter::default(), now_ms).time_ms);
        }
        assert_eq!(stamps, [1000, 1001, 1002, 1003, 2000]);
    }
}
