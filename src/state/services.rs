//! The commands that change persistent instances and what operators set on services.

use std::sync::Arc;

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Change, Edit, Fault, Outcome, View, rows};
use crate::model::{
    Address, Author, Error, Instance, Overlay, OverlayEdit, Result, ServiceKey, ServiceSettings,
    SettingsEdit, StoredService, Subject, Switch,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ServiceCommand {
    PutInstance {
        key: ServiceKey,
        instance: Arc<Instance>,
        author: Author,
    },
    RemoveInstance {
        key: ServiceKey,
        address: Address,
        author: Author,
    },
    PutSettings {
        key: ServiceKey,
        settings: Arc<ServiceSettings>,
        author: Author,
    },
    /// With `create`, refused if the service has settings already.
    EditSettings {
        key: ServiceKey,
        change: Box<SettingsEdit>,
        create: bool,
        author: Author,
    },
    /// Refused while it has a persistent instance.
    RemoveService {
        key: ServiceKey,
        author: Author,
    },
    /// An empty overlay clears it.
    PutOverlay {
        key: ServiceKey,
        address: Address,
        overlay: Arc<Overlay>,
        author: Author,
    },
    EditOverlays {
        key: ServiceKey,
        addresses: Vec<Address>,
        change: OverlayEdit,
        author: Author,
    },
    /// Does nothing if an operator has changed the overlay since it was `seen`.
    ExpireOverlay {
        key: ServiceKey,
        address: Address,
        seen: Arc<Overlay>,
    },
    /// Without an author, it is a probe's verdict, and counts only while the instance is probed.
    SetHealth {
        key: ServiceKey,
        address: Address,
        healthy: bool,
        author: Option<Author>,
    },
    SetSwitch {
        switch: Switch,
        author: Author,
    },
}

impl ServiceCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let (changed, key) = match self {
            Self::PutInstance { key, instance, .. } => (put_instance(edit, &key, instance), key),
            Self::RemoveInstance { key, address, .. } => {
                edit.delete(rows::instance(&key, &address));
                (update(&mut edit.view, &key, |it| it.instances.remove(&address)).is_some(), key)
            }
            Self::PutSettings { key, settings, .. } => (put_settings(edit, &key, settings), key),
            Self::EditSettings { key, change, create, .. } => {
                let old = edit.view.services.get(&key).and_then(|it| it.settings.as_deref());
                if create && old.is_some() {
                    return Err(Error::Exists(Subject::Service, key.to_string()));
                }
                let settings = old.cloned().unwrap_or_default().edited(*change)?;
                (put_settings(edit, &key, Arc::new(settings)), key)
            }
            Self::RemoveService { key, .. } => return remove_service(edit, key),
            Self::PutOverlay { key, address, overlay, .. } => {
                (put_overlay(edit, &key, address, overlay), key)
            }
            Self::EditOverlays { key, addresses, change, .. } => {
                let mut changed = false;
                for address in addresses {
                    let old = overlay(&edit.view, &key, &address).cloned().unwrap_or_default();
                    changed |= put_overlay(edit, &key, address, Arc::new(old.edited(&change)));
                }
                (changed, key)
            }
            Self::ExpireOverlay { key, address, seen } => {
                let is_as_seen = overlay(&edit.view, &key, &address) == Some(&seen);
                (is_as_seen && put_overlay(edit, &key, address, Arc::default()), key)
            }
            Self::SetHealth { key, address, healthy, author } => {
                (set_health(edit, &key, &address, healthy, author.is_some())?, key)
            }
            Self::SetSwitch { switch, .. } => {
                let switches = edit.view.switches.with(switch)?;
                edit.put(rows::SWITCHES.to_vec(), &switches);
                let changed = std::mem::replace(&mut edit.view.switches, switches) != switches;
                return Ok(if changed { Outcome::Changed } else { Outcome::Unchanged });
            }
        };
        if !changed {
            return Ok(Outcome::Unchanged);
        }
        edit.changed(Change::Service(key));
        Ok(Outcome::Changed)
    }

    pub(super) fn weight(&self) -> usize {
        const ADDRESS: usize = 32;
        match self {
            Self::PutInstance { instance, .. } => instance.metadata.as_json().len(),
            Self::PutSettings { settings, .. } => settings.metadata.as_json().len(),
            Self::EditSettings { change, .. } => {
                change.all_metadata().map(|metadata| metadata.as_json().len()).sum()
            }
            Self::PutOverlay { overlay, .. } | Self::ExpireOverlay { seen: overlay, .. } => {
                overlay.metadata.as_json().len()
            }
            Self::EditOverlays { addresses, change, .. } => {
                let metadata =
                    change.metadata.as_ref().map_or(0, |it| it.metadata().as_json().len());
                addresses.len() * ADDRESS + metadata
            }
            Self::RemoveInstance { .. }
            | Self::RemoveService { .. }
            | Self::SetHealth { .. }
            | Self::SetSwitch { .. } => 0,
        }
    }
}

fn put_instance(edit: &mut Edit, key: &ServiceKey, instance: Arc<Instance>) -> bool {
    edit.put(rows::instance(key, &instance.address), &(key, &instance));
    let address = instance.address.clone();
    update(&mut edit.view, key, |it| it.instances.insert(address, instance.clone()))
        != Some(instance)
}

fn put_settings(edit: &mut Edit, key: &ServiceKey, settings: Arc<ServiceSettings>) -> bool {
    edit.put(rows::service(key), &(key, &settings));
    update(&mut edit.view, key, |it| it.settings.replace(settings.clone())) != Some(settings)
}

fn overlay<'a>(view: &'a View, key: &ServiceKey, address: &Address) -> Option<&'a Overlay> {
    view.services.get(key)?.overlays.get(address).map(Arc::as_ref)
}

fn put_overlay(edit: &mut Edit, key: &ServiceKey, address: Address, overlay: Arc<Overlay>) -> bool {
    let row = rows::overlay(key, &address);
    if overlay.is_empty() {
        edit.delete(row);
        return update(&mut edit.view, key, |it| it.overlays.remove(&address)).is_some();
    }
    edit.put(row, &(key, &address, &overlay));
    update(&mut edit.view, key, |it| it.overlays.insert(address, overlay.clone())) != Some(overlay)
}

fn set_health(
    edit: &mut Edit,
    key: &ServiceKey,
    address: &Address,
    healthy: bool,
    by_hand: bool,
) -> Result<bool> {
    let service = edit.view.services.get(key);
    let Some((service, instance)) = service.and_then(|it| Some((it, it.instances.get(address)?)))
    else {
        return Err(Error::NotFound(Subject::Instance, format!("{address} (persistent) of {key}")));
    };
    let is_probed = edit.view.switches.health_checks && service.check_of(instance).is_some();
    match (by_hand, is_probed) {
        (true, true) => Err(Error::invalid(
            "healthy",
            "is set by the health check; first give the cluster the checker NONE",
        )),
        (false, false) => Ok(false),
        _ => {
            let instance = Arc::new(Instance { healthy, ..Instance::clone(instance) });
            Ok(put_instance(edit, key, instance))
        }
    }
}

fn remove_service(edit: &mut Edit, key: ServiceKey) -> Result<Outcome> {
    if edit.view.services.get(&key).is_some_and(|service| !service.instances.is_empty()) {
        return Err(Error::NotEmpty(Subject::Service, key.to_string()));
    }
    if let Some(service) = edit.view.services.remove(&key) {
        edit.delete(rows::service(&key));
        service.overlays.keys().for_each(|address| edit.delete(rows::overlay(&key, address)));
        edit.changed(Change::Service(key.clone()));
    }
    edit.changed(Change::ServiceDeleted(key));
    Ok(Outcome::Changed)
}

fn update<T>(view: &mut View, key: &ServiceKey, change: impl FnOnce(&mut StoredService) -> T) -> T {
    let service = Arc::make_mut(view.services.entry(key.clone()).or_default());
    let result = change(service);
    if service.is_empty() {
        view.services.remove(key);
    }
    result
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    rows::each(tables, rows::SWITCHES, |switches| view.switches = switches)?;
    rows::each(tables, rows::SERVICES, |(key, settings)| {
        update(view, &key, |service| service.settings = Some(settings))
    })?;
    rows::each(tables, rows::OVERLAYS, |(key, address, overlay)| {
        update(view, &key, |service| service.overlays.insert(address, overlay));
    })?;
    rows::each(tables, rows::INSTANCES, |(key, instance): (_, Arc<Instance>)| {
        update(view, &key, |service| service.instances.insert(instance.address.clone(), instance));
    })
}
