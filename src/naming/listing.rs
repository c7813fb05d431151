//! Which instances a consumer is shown.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use compact_str::CompactString;

use crate::model::{ClusterName, Error, Instance, Kind, Result, ServiceSettings};

/// A list of cluster names, as the client wrote it: SDKs file an answer under that exact text. Empty means all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
}

/// One version of a service under one filter, shared by everyone who asks for it.
#[derive(Default)]
pub struct Listing {
    /// In order of address.
    pub hosts: Vec<Host>,
    /// The protect threshold is reached, so every host counts as healthy.
    pub protected: bool,
    encoded: [OnceLock<Bytes>; 2],
}

pub struct Answer {
    pub listing: Arc<Listing>,
    /// Close to epoch milliseconds, and higher for each new version of the service. SDKs drop data that is not newer.
    pub time_ms: u64,
}

impl Listing {
    pub(super) fn select(
        all: Vec<Host>,
        settings: Option<&ServiceSettings>,
        filter: &Filter,
    ) -> Self {
        let clusters: Vec<&str> = filter.clusters.names().collect();
        let mut hosts = all;
        hosts.retain(|Host { instance, .. }| {
            instance.enabled
                && (clusters.is_empty() || clusters.contains(&instance.cluster.as_str()))
        });
        let healthy = hosts.iter().filter(|host| host.instance.healthy).count();
        let protected = settings.is_some_and(|settings| settings.protects(healthy, hosts.len()));
        if filter.healthy_only && !protected {
            hosts.retain(|host| host.instance.healthy);
        }
        Self { hosts, protected, encoded: Default::default() }
    }

    pub fn is_healthy(&self, host: &Host) -> bool {
        self.protected || host.instance.healthy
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
            Some(&settings),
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
