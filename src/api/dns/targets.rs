//! One version of a service, laid out so that an answer costs what it holds, however large the service is.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Weak};

use hickory_proto::rr::Name;

use crate::naming::Listing;

#[derive(Clone)]
pub enum Place {
    Ip(IpAddr),
    Host(Name),
}

pub struct Endpoint {
    pub place: Place,
    pub port: u16,
    pub weight: u16,
}

pub struct Targets {
    made_from: Weak<Listing>,
    pub v4: Wheel<Ipv4Addr>,
    pub v6: Wheel<Ipv6Addr>,
    pub hosts: Wheel<Name>,
    pub endpoints: Wheel<Endpoint>,
}

impl Targets {
    /// Leaves out instances of weight 0, as the SDKs do, and hosts that DNS cannot spell.
    pub fn new(listing: &Arc<Listing>) -> Self {
        let instances = || {
            listing.hosts.iter().map(|host| &host.instance).filter(|instance| instance.weight > 0.0)
        };
        let scale = srv_scale(instances().map(|instance| instance.weight));
        let (mut v4, mut v6, mut hosts, mut endpoints) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new(), Vec::new());
        for instance in instances() {
            let Some(place) = Place::of(instance.address.host()) else { continue };
            let weight = (instance.weight * scale).round().max(1.0) as u16;
            *match &place {
                Place::Ip(IpAddr::V4(ip)) => v4.entry(*ip).or_default(),
                Place::Ip(IpAddr::V6(ip)) => v6.entry(*ip).or_default(),
                Place::Host(name) => hosts.entry(name.clone()).or_insert(0),
            } += u64::from(weight);
            endpoints
                .push((Endpoint { place, port: instance.address.port(), weight }, weight.into()));
        }
        let made_from = Arc::downgrade(listing);
        Self {
            made_from,
            v4: Wheel::new(v4),
            v6: Wheel::new(v6),
            hosts: Wheel::new(hosts),
            endpoints: Wheel::new(endpoints),
        }
    }

    pub fn is_of(&self, listing: &Arc<Listing>) -> bool {
        self.made_from.as_ptr() == Arc::as_ptr(listing)
    }
}

impl Place {
    fn of(host: &str) -> Option<Self> {
        if let Ok(ip) = host.trim_matches(['[', ']']).parse() {
            return Some(Self::Ip(ip));
        }
        Name::from_ascii(host)
            .and_then(|name| name.append_domain(&Name::root()))
            .ok()
            .map(Self::Host)
    }
}

/// SRV weights are 16-bit integers. Whole weights stay as they are, and others are scaled to keep their ratios.
fn srv_scale(weights: impl Iterator<Item = f64>) -> f64 {
    let (largest, all_whole) = weights
        .fold((0.0, true), |(largest, whole), it| (it.max(largest), whole && it.fract() == 0.0));
    (f64::from(u16::MAX) / largest).min(if all_whole { 1.0 } else { 100.0 })
}

/// Items in a ring, with the sum of the weights up to each.
pub struct Wheel<T>(Vec<(T, u64)>);

impl<T> Wheel<T> {
    fn new(weighted: impl IntoIterator<Item = (T, u64)>) -> Self {
        let mut sum = 0;
        let ring = weighted.into_iter().map(|(item, weight)| {
            sum += weight;
            (item, sum)
        });
        Self(ring.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every item, starting at one drawn by weight: most clients use the first address that they are given.
    pub fn spin(&self) -> impl Iterator<Item = &T> {
        let drawn = self.0.last().map_or(0, |&(_, total)| fastrand::u64(..total));
        let (before, from) = self.0.split_at(self.0.partition_point(|&(_, sum)| sum <= drawn));
        from.iter().chain(before).map(|(item, _)| item)
    }
}
