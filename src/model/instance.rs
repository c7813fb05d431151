//! One provider of a service.

use std::borrow::Cow;
use std::fmt;
use std::net::Ipv6Addr;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::names::visible;
use super::{ClusterName, Error, Limits, Metadata, Result};

/// Identifies an instance within its service. The cluster is no part of it, as in Nacos 2.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    host: CompactString,
    port: u16,
}

impl Address {
    /// `host` is an IP address or a name. IPv6 addresses keep the client's spelling: consumers build URLs from it.
    pub fn new(host: &str, port: i64) -> Result<Self> {
        visible("ip", host, 128)?;
        let port = port
            .try_into()
            .map_err(|_| Error::invalid("port", format_args!("is {port}, not 0 to 65535")))?;
        Ok(Self { host: host.into(), port })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.parse::<Ipv6Addr>() {
            Ok(_) => write!(f, "[{}]:{}", self.host, self.port),
            Err(_) => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Lives in memory, for as long as its client does.
    Ephemeral,
    /// Stored until someone removes it.
    Persistent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub address: Address,
    pub cluster: ClusterName,
    pub weight: f64,
    pub healthy: bool,
    pub enabled: bool,
    /// The id that its client chose, or empty.
    pub id: Box<str>,
    pub metadata: Metadata,
}

impl Instance {
    pub fn at(address: Address) -> Self {
        let (cluster, id, metadata) = (ClusterName::DEFAULT, Box::default(), Metadata::default());
        Self { address, cluster, weight: 1.0, healthy: true, enabled: true, id, metadata }
    }

    /// Its client's own id, or else the one that Nacos would make.
    pub fn id_in(&self, grouped_service: &str) -> Cow<'_, str> {
        if !self.id.is_empty() {
            return Cow::Borrowed(&self.id);
        }
        let mut port = itoa::Buffer::new();
        [
            self.address.host(),
            port.format(self.address.port),
            self.cluster.as_str(),
            grouped_service,
        ]
        .join("#")
        .into()
    }

    pub fn check(&self, limits: &Limits) -> Result<()> {
        if !(self.weight.is_finite() && self.weight >= 0.0) {
            return Err(Error::invalid("weight", "must be a number, 0 or more"));
        }
        check_length("instanceId", &self.id, 1024)?;
        limits.check_metadata(&self.metadata)
    }
}
