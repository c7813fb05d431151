//! Everything stored except contents and history, as one immutable value that is cheap to copy.

use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use nacre_storage::Tables;

use super::audit::{self, AuditExtents};
use super::{Fault, accounts, configs, grays, namespaces, rows, services};
use crate::model::{
    Accounts, ConfigKey, Gray, Head, Namespace, NamespaceInfo, ServiceKey, StoredService, Switches,
};

#[derive(Clone, Default)]
pub struct View {
    pub configs: OrdMap<ConfigKey, Arc<Head>>,
    /// Deleted configs whose history is still kept.
    pub deleted_configs: OrdMap<ConfigKey, Arc<Head>>,
    /// Only of namespaces that hold a config.
    pub config_counts: OrdMap<Namespace, usize>,
    /// Only of configs that have a gray version.
    pub grays: OrdMap<ConfigKey, Arc<[Arc<Gray>]>>,
    /// Only those that an operator has made.
    pub namespaces: OrdMap<Namespace, Arc<NamespaceInfo>>,
    pub services: OrdMap<ServiceKey, Arc<StoredService>>,
    /// When each lock runs out.
    pub locks: OrdMap<Box<str>, u64>,
    pub accounts: Arc<Accounts>,
    pub audit: AuditExtents,
    pub switches: Switches,
    pub revision: u64,
    /// The time of the last command. It never falls.
    pub time_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The content differs, or the config came or went.
    Config(ConfigKey),
    /// A gray version of the config came, changed or went.
    Gray(ConfigKey),
    Service(ServiceKey),
    /// By an operator. Nothing of it need have been stored.
    ServiceDeleted(ServiceKey),
}

impl View {
    pub(super) fn load(tables: &Tables) -> Result<Self, Fault> {
        let tables = tables.freeze()?;
        let mut view = Self {
            time_ms: tables.position().map_or(0, |position| position.time_ms),
            ..Self::default()
        };
        rows::each(&tables, rows::REVISION, |revision| view.revision = revision)?;
        configs::load(&tables, &mut view)?;
        grays::load(&tables, &mut view)?;
        namespaces::load(&tables, &mut view)?;
        super::locks::load(&tables, &mut view)?;
        services::load(&tables, &mut view)?;
        accounts::load(&tables, &mut view)?;
        audit::load(&tables, &mut view)?;
        Ok(view)
    }

    /// The head of a config that exists, or that was deleted and still has its history.
    pub fn history_head(&self, key: &ConfigKey) -> Option<&Arc<Head>> {
        self.configs.get(key).or_else(|| self.deleted_configs.get(key))
    }

    pub(super) fn changes_to(&self, next: &Self) -> Vec<Change> {
        let configs = differing(&self.configs, &next.configs).map(Change::Config);
        let configs = configs.chain(differing(&self.grays, &next.grays).map(Change::Gray));
        configs.chain(differing(&self.services, &next.services).map(Change::Service)).collect()
    }
}

fn differing<'a, K: Ord + Clone, V: PartialEq>(
    a: &'a OrdMap<K, V>,
    b: &'a OrdMap<K, V>,
) -> impl Iterator<Item = K> {
    a.diff(b).map(|item| match item {
        DiffItem::Add(key, _)
        | DiffItem::Remove(key, _)
        | DiffItem::Update { new: (key, _), .. } => key.clone(),
    })
}
