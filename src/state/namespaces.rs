//! The commands that name, describe and delete namespaces.

use std::sync::Arc;

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Edit, Fault, Outcome, View, rows};
use crate::model::{
    Author, ConfigKey, Error, Namespace, NamespaceInfo, Result, ServiceKey, Subject,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NamespaceCommand {
    Create { id: Namespace, info: Arc<NamespaceInfo>, author: Author },
    Put { id: Namespace, info: Arc<NamespaceInfo>, author: Author },
    Remove { id: Namespace, author: Author },
}

impl NamespaceCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let changed = match self {
            Self::Create { id, .. } if edit.view.namespaces.contains_key(&id) => {
                return Err(Error::Exists(Subject::Namespace, id.to_string()));
            }
            Self::Create { id, info, .. } | Self::Put { id, info, .. } => {
                edit.put(rows::namespace(&id), &(&id, &info));
                edit.view.namespaces.insert(id, info.clone()) != Some(info)
            }
            Self::Remove { id, .. } if edit.view.stores_data_in(&id) => {
                return Err(Error::NotEmpty(Subject::Namespace, id.to_string()));
            }
            Self::Remove { id, .. } => {
                edit.delete(rows::namespace(&id));
                edit.view.namespaces.remove(&id).is_some()
            }
        };
        Ok(if changed { Outcome::Changed } else { Outcome::Unchanged })
    }
}

impl View {
    pub fn stores_data_in(&self, id: &Namespace) -> bool {
        self.config_counts.contains_key(id)
            || self.grays.range(ConfigKey::within(id, None)).next().is_some()
            || self.services.range(ServiceKey::within(id, None)).next().is_some()
    }
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    rows::each(tables, rows::NAMESPACES, |(id, info)| _ = view.namespaces.insert(id, info))
}
