//! What an online restore would write: the differences between a backup's view and the live one.

use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;

use crate::model::{
    Address, ConfigKey, Head, Instance, Namespace, ServiceKey, ServiceSettings, StoredService,
};
use crate::state::View;

pub struct Scope {
    /// `None` is all of them.
    pub namespace: Option<Namespace>,
    /// Whether to delete what the backup does not hold.
    pub prune: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Add,
    Change,
    Delete,
}

pub struct Difference {
    pub action: Action,
    pub(super) wanted: Wanted,
}

/// One thing as the backup has it. `None` means that it does not.
pub(super) enum Wanted {
    Config(ConfigKey, Option<Arc<Head>>),
    Service(ServiceKey, Option<Arc<ServiceSettings>>),
    Instance(ServiceKey, Address, Option<Arc<Instance>>),
}

impl Difference {
    /// What kind of thing differs, and its name.
    pub fn subject(&self) -> (&'static str, String) {
        match &self.wanted {
            Wanted::Config(key, _) => ("config", key.to_string()),
            Wanted::Service(key, _) => ("service", key.to_string()),
            Wanted::Instance(key, address, _) => ("instance", format!("{key} {address}")),
        }
    }
}

pub(super) struct Plan {
    scope: Scope,
    pub differences: Vec<Difference>,
    /// How many deletions were left out for want of `prune`.
    pub kept: u64,
}

impl Plan {
    pub fn new(live: &View, backup: &View, scope: Scope) -> Self {
        let mut plan = Self { scope, differences: Vec::new(), kept: 0 };
        for (key, now, then) in unequal(&live.configs, &backup.configs) {
            let body = |head: &Arc<Head>| (head.latest.fingerprint, head.latest.attributes.clone());
            let wanted = Wanted::Config(key.clone(), then.cloned());
            plan.compare(key.namespace(), now.map(body), then.map(body), wanted);
        }
        let none = Arc::default();
        for (key, now, then) in unequal(&live.services, &backup.services) {
            plan.compare_service(key, now.unwrap_or(&none), then.unwrap_or(&none));
        }
        plan
    }

    fn compare_service(&mut self, key: &ServiceKey, live: &StoredService, backup: &StoredService) {
        // Taken apart, so that a new field cannot be forgotten here.
        let StoredService { settings, instances } = backup;
        let wanted = Wanted::Service(key.clone(), settings.clone());
        self.compare(key.namespace(), live.settings.as_ref(), settings.as_ref(), wanted);
        for (address, now, then) in unequal(&live.instances, instances) {
            // Health is a fact of the present, so a restore leaves it alone.
            let healthy = now.or(then).is_some_and(|instance| instance.healthy);
            let then = then.map(|then| Arc::new(Instance { healthy, ..Instance::clone(then) }));
            let wanted = Wanted::Instance(key.clone(), address.clone(), then.clone());
            self.compare(key.namespace(), now, then.as_ref(), wanted);
        }
    }

    fn compare<T: PartialEq>(
        &mut self,
        namespace: Namespace,
        now: Option<T>,
        then: Option<T>,
        wanted: Wanted,
    ) {
        if now == then || self.scope.namespace.as_ref().is_some_and(|only| *only != namespace) {
            return;
        }
        let action = match (now, then) {
            (None, _) => Action::Add,
            (_, Some(_)) => Action::Change,
            (_, None) if self.scope.prune => Action::Delete,
            (_, None) => return self.kept += 1,
        };
        self.differences.push(Difference { action, wanted });
    }
}

/// The keys whose values differ, each with its value on either side.
fn unequal<'a, K: Ord, V: PartialEq>(
    live: &'a OrdMap<K, V>,
    backup: &'a OrdMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    live.diff(backup).map(|item| match item {
        DiffItem::Add(key, then) => (key, None, Some(then)),
        DiffItem::Remove(key, now) => (key, Some(now), None),
        DiffItem::Update { old: (key, now), new: (_, then) } => (key, Some(now), Some(then)),
    })
}
