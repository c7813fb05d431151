//! What an online restore would write: the differences between a backup's view and the live one.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;

use crate::model::{
    Address, ConfigKey, Gray, Head, Instance, Namespace, NamespaceInfo, ServiceKey,
    ServiceSettings, StoredService,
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
    Gray(ConfigKey, String, Option<Arc<Gray>>),
    Namespace(Namespace, Option<Arc<NamespaceInfo>>),
    Service(ServiceKey, Option<Arc<ServiceSettings>>),
    Instance(ServiceKey, Address, Option<Arc<Instance>>),
}

impl Difference {
    /// What kind of thing differs, and its name.
    pub fn subject(&self) -> (&'static str, String) {
        match &self.wanted {
            Wanted::Config(key, _) => ("config", key.to_string()),
            Wanted::Gray(key, name, _) => ("gray version", format!("{key} {name}")),
            Wanted::Namespace(id, _) => ("namespace", id.to_string()),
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
            let wanted = Wanted::Config(key.clone(), then.cloned());
            plan.compare(key.namespace(), now.map(body), then.map(body), wanted);
        }
        for key in BTreeSet::from_iter(live.grays.keys().chain(backup.grays.keys())) {
            plan.compare_grays(key, live, backup);
        }
        let none = Arc::default();
        for (key, now, then) in unequal(&live.services, &backup.services) {
            plan.compare_service(key, now.unwrap_or(&none), then.unwrap_or(&none));
        }
        // Last, since only an empty namespace can be deleted.
        for (id, now, then) in unequal(&live.namespaces, &backup.namespaces) {
            let has_services = live.services.range(ServiceKey::within(id, None)).next().is_some();
            if then.is_some() || !(has_services || backup.stores_data_in(id)) {
                plan.compare(id.clone(), now, then, Wanted::Namespace(id.clone(), then.cloned()));
            }
        }
        plan
    }

    fn compare_grays(&mut self, key: &ConfigKey, live: &View, backup: &View) {
        // Deleting a config stops all of its gray versions, also those that should stay.
        let are_stopped =
            self.scope.prune && live.configs.contains_key(key) && !backup.configs.contains_key(key);
        // Deletions first, to make room.
        let extra = live
            .grays_of(key)
            .iter()
            .filter(|gray| backup.gray_named(key, &gray.target.name()).is_none());
        for gray in extra.chain(backup.grays_of(key)) {
            let name = gray.target.name();
            let then = backup.gray_named(key, &name);
            let now = live.gray_named(key, &name).filter(|_| !are_stopped || then.is_none());
            let whole = |gray: &Arc<Gray>| (gray.target.clone(), body(&gray.head));
            let wanted = Wanted::Gray(key.clone(), name, then.cloned());
            self.compare(key.namespace(), now.map(whole), then.map(whole), wanted);
        }
    }

    fn compare_service(&mut self, key: &ServiceKey, live: &StoredService, backup: &StoredService) {
        // Taken apart, so that a new field cannot be forgotten here.
        let StoredService { settings, instances, overlays: _ } = backup;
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

impl Wanted {
    /// Of the content that is to be published.
    pub fn head(&self) -> Option<&Head> {
        match self {
            Self::Config(_, Some(head)) => Some(head),
            Self::Gray(.., Some(gray)) => Some(&gray.head),
            _ => None,
        }
    }
}

fn body(head: &Arc<Head>) -> impl PartialEq + use<> {
    (head.latest.fingerprint, head.latest.attributes.clone())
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
