//! What is stored of a service.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::{
    Address, Checker, ClusterName, Error, Instance, Limits, Metadata, Overlay, Result, Selector,
};

/// A service's settings are one row, which is written whole.
const MOST_CLUSTERS: usize = 256;

/// Exists once an operator has made or configured the service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServiceSettings {
    pub protect_threshold: Option<f32>,
    pub metadata: Metadata,
    pub selector: Selector,
    /// No instance is probed, and the last verdicts stand.
    pub checks_paused: bool,
    /// Only those that an operator has configured.
    pub clusters: BTreeMap<ClusterName, ClusterSettings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterSettings {
    pub checker: Checker,
    /// Probed unless `checks_instance_port`.
    pub check_port: u16,
    pub checks_instance_port: bool,
    pub metadata: Metadata,
}

/// A change to some settings. What is `None` stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SettingsEdit {
    pub protect_threshold: Option<Option<f32>>,
    pub metadata: Option<Metadata>,
    pub selector: Option<Selector>,
    pub checks_paused: Option<bool>,
    pub cluster: Option<(ClusterName, ClusterSettings)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredService {
    pub settings: Option<Arc<ServiceSettings>>,
    pub instances: OrdMap<Address, Arc<Instance>>,
    /// Of ephemeral and persistent instances alike.
    pub overlays: OrdMap<Address, Arc<Overlay>>,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        let metadata = Metadata::default();
        Self { checker: Checker::Tcp, check_port: 80, checks_instance_port: true, metadata }
    }
}

impl ServiceSettings {
    /// Whether so few instances are healthy that all should be offered, lest the survivors be swamped.
    pub fn protects(&self, healthy: usize, enabled: usize) -> bool {
        enabled > 0
            && self
                .protect_threshold
                .is_some_and(|threshold| healthy as f32 / enabled as f32 <= threshold)
    }

    pub fn cluster(&self, name: &ClusterName) -> ClusterSettings {
        self.clusters.get(name).cloned().unwrap_or_default()
    }

    pub fn edited(mut self, edit: SettingsEdit) -> Result<Self> {
        self.clusters.extend(edit.cluster);
        if self.clusters.len() > MOST_CLUSTERS {
            let reason = format_args!("is one more than the limit of {MOST_CLUSTERS} a service");
            return Err(Error::invalid("clusterName", reason));
        }
        Ok(Self {
            protect_threshold: edit.protect_threshold.unwrap_or(self.protect_threshold),
            metadata: edit.metadata.unwrap_or(self.metadata),
            selector: edit.selector.unwrap_or(self.selector),
            checks_paused: edit.checks_paused.unwrap_or(self.checks_paused),
            clusters: self.clusters,
        })
    }
}

impl SettingsEdit {
    pub fn check(&self, limits: &Limits) -> Result<()> {
        if self.protect_threshold.flatten().is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            return Err(Error::invalid("protectThreshold", "must be 0 to 1"));
        }
        if let Some((_, cluster)) = &self.cluster {
            if cluster.check_port == 0 && !cluster.checks_instance_port {
                return Err(Error::invalid("checkPort", "must be 1 to 65535"));
            }
            cluster.checker.check()?;
        }
        self.all_metadata().try_for_each(|metadata| limits.check_metadata(metadata))
    }

    pub fn all_metadata(&self) -> impl Iterator<Item = &Metadata> {
        self.metadata.iter().chain(self.cluster.iter().map(|(_, cluster)| &cluster.metadata))
    }
}

impl StoredService {
    pub fn is_empty(&self) -> bool {
        self.settings.is_none() && self.instances.is_empty() && self.overlays.is_empty()
    }

    /// How a persistent instance is probed, and on which port. `None` if it is not.
    pub fn check_of(&self, instance: &Instance) -> Option<(&Checker, u16)> {
        let (settings, own_port) = (self.settings.as_deref(), instance.address.port());
        if settings.is_some_and(|settings| settings.checks_paused) {
            return None;
        }
        match settings.and_then(|settings| settings.clusters.get(&instance.cluster)) {
            None => Some((&Checker::Tcp, own_port)),
            Some(cluster) if cluster.checker == Checker::None => None,
            Some(cluster) if cluster.checks_instance_port => Some((&cluster.checker, own_port)),
            Some(cluster) => Some((&cluster.checker, cluster.check_port)),
        }
    }
}
