//! What operators set on instances, and its end some time after the instance has gone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use super::{Host, Naming};
use crate::access::{Action, Caller, Resource};
use crate::model::{Address, Map, Overlay, OverlayEdit, Result, ServiceKey};
use crate::state::ServiceCommand;

/// Since when the instances under overlays have been missing, as far as this node can vouch.
pub(super) struct Absences {
    lifetime: Duration,
    since: Mutex<Map<(ServiceKey, Address), Instant>>,
}

impl Absences {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, since: Mutex::default() }
    }
}

impl Naming {
    pub async fn edit_instance(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: &Address,
        change: OverlayEdit,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        let host = self.host(&key, address)?;
        self.edit_overlays(caller, key, &[host], change).await
    }

    /// Edits those that are `chosen`, in one step, and returns them as they were.
    pub async fn edit_instances(
        &self,
        caller: &Caller,
        key: ServiceKey,
        chosen: impl Fn(&Host) -> bool,
        change: OverlayEdit,
    ) -> Result<Vec<Host>> {
        caller.require(Action::Write, Resource::Service(&key))?;
        let mut hosts = self.hosts(&key);
        hosts.retain(chosen);
        self.edit_overlays(caller, key, &hosts, change).await.map(|()| hosts)
    }

    async fn edit_overlays(
        &self,
        caller: &Caller,
        key: ServiceKey,
        hosts: &[Host],
        change: OverlayEdit,
    ) -> Result<()> {
        let stored = self.stored(&key);
        for Host { instance, .. } in hosts {
            let old = stored.overlays.get(&instance.address).map(|it| Overlay::clone(it));
            let new = old.unwrap_or_default().edited(&change);
            self.limits.check_metadata_size(new.hidden_keys.iter().map(String::len).sum())?;
            new.over(instance).check(&self.limits)?;
        }
        let addresses = hosts.iter().map(|host| host.instance.address.clone()).collect();
        let author = caller.author();
        self.propose(ServiceCommand::EditOverlays { key, addresses, change, author }).await
    }

    /// The instance is again as its client registered it. It need not be there.
    pub async fn clear_overlay(
        &self,
        caller: &Caller,
        key: ServiceKey,
        address: Address,
    ) -> Result<()> {
        caller.require(Action::Write, Resource::Service(&key))?;
        let (overlay, author) = (Arc::default(), caller.author());
        self.propose(ServiceCommand::PutOverlay { key, address, overlay, author }).await
    }

    /// Only a leader in touch with every member knows that an instance is on none of them.
    pub async fn expire_overlays(&self, now: Instant) -> Result<()> {
        let earlier = std::mem::take(&mut *self.absences.since.lock());
        if !(self.cluster.is_leader() && self.cluster.in_touch_with_all()) {
            return Ok(());
        }
        let (mut absent, mut expired) = (Map::default(), Vec::new());
        for (key, stored) in &self.state.view().clone().services {
            for (address, seen) in &stored.overlays {
                if self
                    .registry
                    .read(key, |service| service.registered(address))
                    .flatten()
                    .is_some()
                {
                    continue;
                }
                let (key, address, seen) = (key.clone(), address.clone(), seen.clone());
                let place = (key.clone(), address.clone());
                let since = earlier.get(&place).copied().unwrap_or(now);
                absent.insert(place, since);
                if now - since >= self.absences.lifetime {
                    expired.push(self.propose(ServiceCommand::ExpireOverlay {
                        key,
                        address,
                        seen,
                    }));
                }
            }
        }
        *self.absences.since.lock() = absent;
        try_join_all(expired).await.map(drop)
    }
}
