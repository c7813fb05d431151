//! The commands that change persistent instances and what operators set on services.

use std::sync::Arc;

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Change, Edit, Fault, Outcome, View, rows};
use crate::model::{Address, Author, Instance, Result, ServiceKey, ServiceSettings, StoredService};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ServiceCommand {
    PutInstance { key: ServiceKey, instance: Arc<Instance>, author: Author },
    RemoveInstance { key: ServiceKey, address: Address, author: Author },
    PutSettings { key: ServiceKey, settings: Arc<ServiceSettings>, author: Author },
}

impl ServiceCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let (key, changed) = match self {
            Self::PutInstance { key, instance, .. } => {
                edit.put(rows::instance(&key, &instance.address), &(&key, &instance));
                let old = update(&mut edit.view, &key, |it| {
                    it.instances.insert(instance.address.clone(), instance.clone())
                });
                (key, old != Some(instance))
            }
            Self::RemoveInstance { key, address, .. } => {
                edit.delete(rows::instance(&key, &address));
                let old =
                    update(&mut edit.view, &key, |service| service.instances.remove(&address));
                (key, old.is_some())
            }
            Self::PutSettings { key, settings, .. } => {
                edit.put(rows::service(&key), &(&key, &settings));
                let old = update(&mut edit.view, &key, |service| {
                    service.settings.replace(settings.clone())
                });
                (key, old != Some(settings))
            }
        };
        if !changed {
            return Ok(Outcome::Unchanged);
        }
        edit.changed(Change::Service(key));
        Ok(Outcome::Changed)
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::PutInstance { instance, .. } => instance.metadata.as_json().len(),
            Self::PutSettings { settings, .. } => settings.metadata.as_json().len(),
            Self::RemoveInstance { .. } => 0,
        }
    }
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
    rows::each(tables, rows::SERVICES, |(key, settings)| {
        update(view, &key, |service| service.settings = Some(settings))
    })?;
    rows::each(tables, rows::INSTANCES, |(key, instance): (_, Arc<Instance>)| {
        update(view, &key, |service| service.instances.insert(instance.address.clone(), instance));
    })
}
