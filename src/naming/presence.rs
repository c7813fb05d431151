//! Lets other modules follow which services exist and when they change.

use parking_lot::RwLock;

use super::Naming;
use crate::model::{Namespace, ServiceKey};

/// What a change did to a service. One is present while it has an instance or an operator's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Appeared,
    Stayed,
    Left,
}

type Observer = Box<dyn Fn(&ServiceKey, Presence) + Send + Sync>;

#[derive(Default)]
pub(super) struct Observers(RwLock<Vec<Observer>>);

impl Observers {
    pub fn tell(&self, key: &ServiceKey, was_present: bool, is_present: bool) {
        let presence = match (was_present, is_present) {
            (false, false) => return,
            (false, true) => Presence::Appeared,
            (true, true) => Presence::Stayed,
            (true, false) => Presence::Left,
        };
        self.0.read().iter().for_each(|observer| observer(key, presence));
    }
}

impl Naming {
    /// `observer` hears that each present service has appeared, perhaps twice, and then of every change. It is called
    /// under the service's lock, so it must only take note.
    pub fn observe(
        &self,
        observer: impl Fn(&ServiceKey, Presence) + Clone + Send + Sync + 'static,
    ) {
        self.registry.observers.0.write().push(Box::new(observer.clone()));
        let listed = self.registry.directory().clone();
        for key in &listed {
            self.registry.read(key, |service| {
                service.is_present().then(|| observer(key, Presence::Appeared))
            });
        }
    }

    /// For the server's own use: the caller must authorise what it passes on.
    pub fn present(&self, namespace: &Namespace) -> Vec<ServiceKey> {
        let mut listed: Vec<_> =
            self.registry.directory().range(ServiceKey::within(namespace, None)).cloned().collect();
        listed
            .retain(|key| self.registry.read(key, |service| service.is_present()).unwrap_or(false));
        listed
    }
}
