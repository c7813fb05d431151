//! What operators see: every instance in its true state, and the counts of each service.

use std::collections::BTreeSet;
use std::ops::Bound::Unbounded;
use std::sync::Arc;

use super::service::Service;
use super::{Host, Naming, ProbeReport};
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Address, ClusterName, Error, Namespace, Overlay, Page, Paging, Result, ServiceKey,
    ServiceSettings, StoredService, Subject, matches_pattern,
};

#[derive(Clone, Debug)]
pub struct InstanceState {
    /// With its overlay applied, and healthy only if it is.
    pub host: Host,
    pub overlay: Option<Arc<Overlay>>,
    pub probe: Option<ProbeReport>,
}

#[derive(Clone, Debug)]
pub struct ServiceDetail {
    pub key: ServiceKey,
    /// The defaults, if nobody has configured it.
    pub settings: Arc<ServiceSettings>,
    /// In order of address, disabled ones included.
    pub instances: Vec<InstanceState>,
}

#[derive(Clone, Debug)]
pub struct ServiceSummary {
    pub key: ServiceKey,
    pub clusters: usize,
    pub instances: usize,
    pub healthy: usize,
    /// Healthy and enabled.
    pub serving: usize,
    /// Not enabled, whatever their health.
    pub offline: usize,
    /// The protect threshold is reached.
    pub protected: bool,
}

/// Which services to list. The texts match any part of a name, in any case.
#[derive(Clone, Debug, Default)]
pub struct Search<'a> {
    /// `None` is all of them.
    pub namespace: Option<Namespace>,
    pub group: &'a str,
    pub name: &'a str,
    pub hide_empty: bool,
}

impl ServiceDetail {
    /// Those that hold an instance or have been configured.
    pub fn clusters(&self) -> BTreeSet<&ClusterName> {
        clusters(&self.settings, self.instances.iter().map(|state| &state.host))
    }
}

impl Naming {
    pub fn catalog(
        &self,
        caller: &Caller,
        search: &Search,
        paging: Paging,
    ) -> Page<ServiceSummary> {
        self.search(caller, search, paging).map(|key| self.summary(key))
    }

    pub fn details(&self, caller: &Caller, search: &Search, paging: Paging) -> Page<ServiceDetail> {
        self.search(caller, search, paging).map(|key| self.detail(key))
    }

    pub fn service(&self, caller: &Caller, key: ServiceKey) -> Result<ServiceDetail> {
        caller.require(Action::Read, Resource::Service(&key))?;
        self.require_listed(&key)?;
        Ok(self.detail(key))
    }

    pub fn instance(
        &self,
        caller: &Caller,
        key: &ServiceKey,
        address: &Address,
    ) -> Result<InstanceState> {
        caller.require(Action::Read, Resource::Service(key))?;
        Ok(self.state_of(key, &self.stored(key), self.host(key, address)?))
    }

    fn search(&self, caller: &Caller, search: &Search, paging: Paging) -> Page<ServiceKey> {
        let directory = self.registry.directory();
        let range = search.namespace.as_ref().map(|namespace| ServiceKey::within(namespace, None));
        let keys = directory.range(range.unwrap_or((Unbounded, Unbounded)));
        let asks_for_all = search.group.is_empty() && search.name.is_empty() && !search.hide_empty;
        if asks_for_all && caller.may(Action::Read, Resource::Server) {
            return paging.cut(keys).map(ServiceKey::clone);
        }
        // Copied, since no service may be locked while the directory is.
        let keys: Vec<ServiceKey> = keys.cloned().collect();
        drop(directory);
        let [group, name] =
            [search.group, search.name].map(|it| format!("*{}*", it.to_lowercase()));
        let holds = |text: &str, pattern: &str| matches_pattern(pattern, &text.to_lowercase());
        paging.cut(keys.into_iter().filter(|key| {
            holds(key.group(), &group)
                && holds(key.name(), &name)
                && caller.may(Action::Read, Resource::Service(key))
                && (!search.hide_empty
                    || self.registry.read(key, Service::instance_count) > Some(0))
        }))
    }

    fn summary(&self, key: ServiceKey) -> ServiceSummary {
        let (hosts, settings) =
            (self.hosts(&key), self.stored(&key).settings.clone().unwrap_or_default());
        let enabled = || hosts.iter().filter(|host| host.instance.enabled);
        let healthy = |host: &&Host| host.instance.healthy;
        let (serving, online) = (enabled().filter(healthy).count(), enabled().count());
        ServiceSummary {
            clusters: clusters(&settings, &hosts).len(),
            instances: hosts.len(),
            healthy: hosts.iter().filter(healthy).count(),
            serving,
            offline: hosts.len() - online,
            protected: settings.protects(serving, online),
            key,
        }
    }

    fn detail(&self, key: ServiceKey) -> ServiceDetail {
        let stored = self.stored(&key);
        let instances = self.hosts(&key).into_iter().map(|host| self.state_of(&key, &stored, host));
        let instances = instances.collect();
        ServiceDetail { key, settings: stored.settings.clone().unwrap_or_default(), instances }
    }

    fn state_of(&self, key: &ServiceKey, stored: &StoredService, host: Host) -> InstanceState {
        let address = &host.instance.address;
        let probe = stored.instances.get(address).and_then(|_| self.checks.report(key, address));
        InstanceState { overlay: stored.overlays.get(address).cloned(), probe, host }
    }

    pub(super) fn stored(&self, key: &ServiceKey) -> Arc<StoredService> {
        self.state.view().services.get(key).cloned().unwrap_or_default()
    }

    pub(super) fn hosts(&self, key: &ServiceKey) -> Vec<Host> {
        self.registry.read(key, Service::hosts).unwrap_or_default()
    }

    pub(super) fn host(&self, key: &ServiceKey, address: &Address) -> Result<Host> {
        let host = self.registry.read(key, |service| service.host(address)).flatten();
        host.ok_or_else(|| Error::NotFound(Subject::Instance, format!("{address} of {key}")))
    }

    pub(super) fn require_listed(&self, key: &ServiceKey) -> Result<()> {
        if !self.registry.directory().contains(key) {
            return Err(Error::NotFound(Subject::Service, key.to_string()));
        }
        Ok(())
    }
}

fn clusters<'a>(
    settings: &'a ServiceSettings,
    hosts: impl IntoIterator<Item = &'a Host>,
) -> BTreeSet<&'a ClusterName> {
    let mut names: BTreeSet<_> = settings.clusters.keys().collect();
    names.extend(hosts.into_iter().map(|host| &host.instance.cluster));
    names
}
