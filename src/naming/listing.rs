//! Which instances a consumer is shown.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use compact_str::CompactString;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::registry::Registry;
use crate::model::{
    ClusterName, Error, Instance, Kind, Labels, Map, Result, ServiceKey, ServiceSettings,
};

/// A list of cluster names, as the client wrote it: SDKs file an answer under that exact text. Empty means all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Clusters(CompactString);

impl Clusters {
    pub fn new(list: &str) -> Result<Self> {
        const LONGEST: usize = 4096;
        if list.len() > LONGEST {
            return Err(Error::invalid(
                "clusters",
                format_args!("is longer than the limit of {LONGEST} characters"),
            ));
        }
        let clusters = Self(list.into());
        clusters.names().try_for_each(|name| ClusterName::new(name).map(drop))?;
        Ok(clusters)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split(',').map(str::trim).filter(|name| !name.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    pub clusters: Clusters,
    pub healthy_only: bool,
}

#[derive(Clone, Debug)]
pub struct Host {
    pub instance: Arc<Instance>,
    pub kind: Kind,
    /// Of an ephemeral instance. A change of origin alone makes no new listing.
    pub origin: Option<super::Origin>,
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Sdk,
    Http,
    Udp,
}

/// One version of a service under one filter, shared by everyone who asks for it.
#[derive(Default)]
pub struct Listing {
    /// In order of address.
    pub hosts: Vec<Host>,
    /// The protect threshold is reached, so every host counts as healthy.
    pub protected: bool,
    pub settings: Option<Arc<ServiceSettings>>,
    /// There if the service has a selector.
    choice: Option<Box<Choice>>,
    encoded: [OnceLock<Bytes>; 3],
}

/// What a selector chooses from, and the listings that it has made for consumers so far.
struct Choice {
    candidates: Vec<Host>,
    healthy_only: bool,
    made: Mutex<Map<Labels, Option<Arc<Listing>>>>,
}

pub struct Answer {
    pub listing: Arc<Listing>,
    /// Close to epoch milliseconds, and higher for each new version of the service. SDKs drop data that is not newer.
    pub time_ms: u64,
}

impl Answer {
    /// Applies the service's selector. It looks into other services, so none may be locked.
    pub(super) fn for_consumer(self, registry: &Registry, key: &ServiceKey, ip: IpAddr) -> Self {
        let (Some(choice), Some(settings)) = (&self.listing.choice, &self.listing.settings) else {
            return self;
        };
        let (consumer, namespace) = (registry.instances_at(&ip.to_string()), key.namespace());
        let neighbours = consumer.iter().filter(|(service, _)| service.namespace() == namespace);
        let labels = settings.selector.labels(neighbours.map(|(_, instance)| &instance.metadata));
        Self { listing: choice.listing(labels, settings).unwrap_or(self.listing), ..self }
    }
}

impl Choice {
    /// `None` if no healthy provider matches, and all are to be offered.
    fn listing(&self, labels: Labels, settings: &Arc<ServiceSettings>) -> Option<Arc<Listing>> {
        const MOST_KEPT: usize = 64;
        let mut made = self.made.lock();
        if let Some(known) = made.get(&labels) {
            return known.clone();
        }
        let mut hosts = self.candidates.clone();
        hosts.retain(|host| settings.selector.matches(&labels, &host.instance.metadata));
        let listing = (hosts.iter().any(|host| host.instance.healthy))
            .then(|| Arc::new(Listing::of(hosts, Some(settings.clone()), self.healthy_only)));
        if made.len() < MOST_KEPT {
            made.insert(labels, listing.clone());
        }
        listing
    }
}

impl Listing {
    pub(super) fn select(
        mut hosts: Vec<Host>,
        settings: Option<Arc<ServiceSettings>>,
        filter: &Filter,
    ) -> Self {
        let (clusters, healthy_only) =
            (Vec::from_iter(filter.clusters.names()), filter.healthy_only);
        hosts.retain(|Host { instance, .. }| {
            instance.enabled
                && (clusters.is_empty() || clusters.contains(&instance.cluster.as_str()))
        });
        let choice =
            settings.as_ref().filter(|settings| !settings.selector.keeps_all()).map(|_| {
                Box::new(Choice { candidates: hosts.clone(), healthy_only, made: Mutex::default() })
            });
        Self { choice, ..Self::of(hosts, settings, healthy_only) }
    }

    fn of(
        mut hosts: Vec<Host>,
        settings: Option<Arc<ServiceSettings>>,
        healthy_only: bool,
    ) -> Self {
        let healthy = hosts.iter().filter(|host| host.instance.healthy).count();
        let protected = settings.as_ref().is_some_and(|it| it.protects(healthy, hosts.len()));
        if healthy_only && !protected {
            hosts.retain(|host| host.instance.healthy);
        }
        Self { hosts, protected, settings, choice: None, encoded: Default::default() }
    }

    pub fn is_healthy(&self, host: &Host) -> bool {
        self.protected || host.instance.healthy
    }

    /// About what its hosts take as JSON, in any protocol.
    pub fn encoded_bytes(&self, key: &ServiceKey) -> usize {
        const FIXED_BYTES: usize = 340;
        let own = |instance: &Instance| instance.id.len() + instance.metadata.as_json().len();
        let shared = FIXED_BYTES + 2 * key.as_bytes().len();
        self.hosts.iter().map(|host| shared + own(&host.instance)).sum()
    }

    /// Runs `encode` for the first caller of each protocol, and gives the others the same bytes.
    pub fn encoded(&self, protocol: Protocol, encode: impl FnOnce() -> Bytes) -> Bytes {
        self.encoded[protocol as usize].get_or_init(encode).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Address;

    /// Healthy, unhealthy, unhealthy, and healthy but disabled.
    fn shown(protect_threshold: Option<f32>, healthy_only: bool) -> Vec<(u16, bool)> {
        let hosts = [(1, true, true), (2, false, true), (3, false, true), (4, true, false)].map(
            |(port, healthy, enabled)| {
                let instance = Instance {
                    healthy,
                    enabled,
                    ..Instance::at(Address::new("127.0.0.1", port).unwrap())
                };
                Host { instance: Arc::new(instance), kind: Kind::Ephemeral, origin: None }
            },
        );
        let settings = ServiceSettings { protect_threshold, ..Default::default() };
        let listing = Listing::select(
            hosts.to_vec(),
            Some(Arc::new(settings)),
            &Filter { healthy_only, ..Default::default() },
        );
        listing
            .hosts
            .iter()
            .map(|host| (host.instance.address.port(), listing.is_healthy(host)))
            .collect()
    }

    #[test]
    fn the_threshold_is_taken_over_enabled_hosts_before_the_health_filter() {
        assert_eq!(shown(Some(0.4), true), [(1, true), (2, true), (3, true)]);
        assert_eq!(shown(Some(0.3), true), [(1, true)]);
        assert_eq!(shown(None, false), [(1, true), (2, false), (3, false)]);
    }
}
