//! What is stored of a service.

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::{Address, Instance, Metadata};

/// Exists once an operator has made or configured the service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServiceSettings {
    pub protect_threshold: Option<f32>,
    pub metadata: Metadata,
}

impl ServiceSettings {
    /// Whether so few instances are healthy that all should be offered, lest the survivors be swamped.
    pub fn protects(&self, healthy: usize, enabled: usize) -> bool {
        enabled > 0
            && self
                .protect_threshold
                .is_some_and(|threshold| healthy as f32 / enabled as f32 <= threshold)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredService {
    pub settings: Option<Arc<ServiceSettings>>,
    pub instances: OrdMap<Address, Arc<Instance>>,
}

impl StoredService {
    pub fn is_empty(&self) -> bool {
        self.settings.is_none() && self.instances.is_empty()
    }
}
