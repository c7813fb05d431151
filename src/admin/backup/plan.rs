//! What an online restore would write: the differences between a backup's view and the live one.

use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;

use crate::model::{
    Address, Attributes, ConfigKey, Fingerprint, Gray, Head, Instance, Namespace, NamespaceInfo,
    Overlay, ServiceKey, ServiceSettings, StoredService, Switch, Switches,
};
use crate::state::View;

pub struct Scope {
    /// `None` is all of them, and what belongs to none.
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
#[derive(Clone)]
pub(super) enum Wanted {
    Namespace(Namespace, Option<Arc<NamespaceInfo>>),
    Config(ConfigKey, Option<Arc<Head>>),
    Gray(ConfigKey, String, Option<Arc<Gray>>),
    Service(ServiceKey, Option<Arc<ServiceSettings>>),
    Instance(ServiceKey, Address, Option<Arc<Instance>>),
    Overlay(ServiceKey, Address, Option<Arc<Overlay>>),
    Switch(Switch),
}

/// A stage starts once the one before it is done, since a thing is deleted only when it is empty, and deleting a config ends its gray versions.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    DeleteContents,
    DeleteServices,
    DeleteNamespaces,
    Put,
}

impl Difference {
    /// What kind of thing differs, and its name.
    pub fn subject(&self) -> (&'static str, String) {
        match &self.wanted {
            Wanted::Namespace(id, _) => ("namespace", id.to_string()),
            Wanted::Config(key, _) => ("config", key.to_string()),
            Wanted::Gray(key, name, _) => ("gray version", format!("{key} {name}")),
            Wanted::Service(key, _) => ("service", key.to_string()),
            Wanted::Instance(key, address, _) => ("instance", format!("{key} {address}")),
            Wanted::Overlay(key, address, _) => ("instance settings", format!("{key} {address}")),
            Wanted::Switch(switch) => ("switch", format!("{switch:?}")),
        }
    }

    pub(super) fn stage(&self) -> Stage {
        match (self.action, &self.wanted) {
            (Action::Delete, Wanted::Namespace(..)) => Stage::DeleteNamespaces,
            (Action::Delete, Wanted::Service(..)) => Stage::DeleteServices,
            (Action::Delete, _) => Stage::DeleteContents,
            _ => Stage::Put,
        }
    }

    /// The size of the content that it publishes.
    pub(super) fn content_bytes(&self) -> u64 {
        match &self.wanted {
            Wanted::Config(_, Some(head)) => head.latest.fingerprint.bytes,
            Wanted::Gray(.., Some(gray)) => gray.head.latest.fingerprint.bytes,
            _ => 0,
        }
    }
}

pub(super) struct Plan {
    scope: Scope,
    /// In order of stage.
    pub differences: Vec<Difference>,
    /// How many deletions were left out for want of `prune`.
    pub kept: u64,
}

impl Plan {
    pub fn new(live: &View, backup: &View, scope: Scope) -> Self {
        // Taken apart, so that a new table cannot be forgotten here.
        let View {
            namespaces,
            configs,
            grays: _,
            services,
            switches,
            locks: _,
            accounts: _,
            audit: _,
            deleted_configs: _,
            config_counts: _,
            revision: _,
            time_ms: _,
        } = backup;
        let mut plan = Self { scope, differences: Vec::new(), kept: 0 };
        for (id, now, then) in unequal(&live.namespaces, namespaces) {
            plan.compare(id, now, then, Wanted::Namespace(id.clone(), then.cloned()));
        }
        for (key, now, then) in unequal(&live.configs, configs) {
            let wanted = Wanted::Config(key.clone(), then.cloned());
            plan.compare(&key.namespace(), now.map(body), then.map(body), wanted);
        }
        for key in live.grays.clone().union(backup.grays.clone()).keys() {
            plan.compare_grays(key, live, backup);
        }
        let none = Arc::default();
        for (key, now, then) in unequal(&live.services, services) {
            plan.compare_service(key, now.unwrap_or(&none), then.unwrap_or(&none));
        }
        if plan.scope.namespace.is_none() {
            let differing = each(*switches)
                .into_iter()
                .filter(|switch| live.switches.with(*switch) != Ok(live.switches));
            let change =
                |switch| Difference { action: Action::Change, wanted: Wanted::Switch(switch) };
            plan.differences.extend(differing.map(change));
        }
        // One that the backup knows only by its data cannot be deleted, as it is not empty.
        plan.differences.retain(
            |it| !matches!(&it.wanted, Wanted::Namespace(id, None) if backup.stores_data_in(id)),
        );
        plan.differences.sort_by_key(Difference::stage);
        plan
    }

    fn compare_grays(&mut self, key: &ConfigKey, live: &View, backup: &View) {
        let by_name = |view: &View| -> OrdMap<String, Arc<Gray>> {
            view.grays_of(key).iter().map(|gray| (gray.target.name(), gray.clone())).collect()
        };
        let (now, then) = (by_name(live), by_name(backup));
        let all_end =
            self.scope.prune && live.configs.contains_key(key) && !backup.configs.contains_key(key);
        for name in now.clone().union(then.clone()).keys() {
            let then = then.get(name);
            let now = now.get(name).filter(|_| !all_end || then.is_none());
            let [old, new] =
                [now, then].map(|gray| gray.map(|gray| (&gray.target, body(&gray.head))));
            self.compare(
                &key.namespace(),
                old,
                new,
                Wanted::Gray(key.clone(), name.clone(), then.cloned()),
            );
        }
    }

    fn compare_service(&mut self, key: &ServiceKey, live: &StoredService, backup: &StoredService) {
        let (StoredService { settings, instances, overlays }, namespace) =
            (backup, &key.namespace());
        // Settings cannot be deleted from under what stays, but the defaults mean the same.
        let is_reset =
            settings.is_none() && !backup.is_empty() && live.settings.is_some() && self.scope.prune;
        let settings = if is_reset { Some(Arc::default()) } else { settings.clone() };
        self.compare(
            namespace,
            live.settings.as_ref(),
            settings.as_ref(),
            Wanted::Service(key.clone(), settings.clone()),
        );
        for (address, now, then) in unequal(&live.instances, instances) {
            // Health is a fact of the present, so a restore leaves it alone.
            let healthy = now.or(then).is_some_and(|instance| instance.healthy);
            let then = then.map(|then| Arc::new(Instance { healthy, ..Instance::clone(then) }));
            self.compare(
                namespace,
                now,
                then.as_ref(),
                Wanted::Instance(key.clone(), address.clone(), then.clone()),
            );
        }
        for (address, now, then) in unequal(&live.overlays, overlays) {
            self.compare(
                namespace,
                now,
                then,
                Wanted::Overlay(key.clone(), address.clone(), then.cloned()),
            );
        }
    }

    fn compare<T: PartialEq>(
        &mut self,
        namespace: &Namespace,
        now: Option<T>,
        then: Option<T>,
        wanted: Wanted,
    ) {
        if now == then || self.scope.namespace.as_ref().is_some_and(|only| only != namespace) {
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

/// What makes two versions the same.
fn body(head: &Arc<Head>) -> (Fingerprint, &Attributes) {
    (head.latest.fingerprint, &head.latest.attributes)
}

fn each(switches: Switches) -> [Switch; 7] {
    let Switches {
        health_checks,
        check_times,
        udp_push,
        pushed_poll_ms,
        poll_ms,
        light_beats,
        ephemeral_by_default,
    } = switches;
    [
        Switch::HealthChecks(health_checks),
        Switch::CheckTimes(check_times),
        Switch::UdpPush(udp_push),
        Switch::PushedPollMs(pushed_poll_ms),
        Switch::PollMs(poll_ms),
        Switch::LightBeats(light_beats),
        Switch::EphemeralByDefault(ephemeral_by_default),
    ]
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
