//! Which namespaces the registry has anything in.

use std::ops::Bound;

use super::Naming;
use crate::model::{Namespace, ServiceKey};

impl Naming {
    /// Those with a service that is not just waiting to be swept, in order.
    pub fn namespaces(&self) -> Vec<Namespace> {
        let (mut namespaces, mut from) = (Vec::new(), Bound::Unbounded);
        loop {
            // The directory's lock must be given up before a service's is taken.
            let next = self.registry.directory().range((from, Bound::Unbounded)).next().cloned();
            let Some(key) = next else { return namespaces };
            from = if self.registry.read(&key, |service| !service.is_empty()) == Some(true) {
                namespaces.push(key.namespace());
                ServiceKey::within(&key.namespace(), None).1
            } else {
                Bound::Excluded(key)
            };
        }
    }
}
