//! Validated names, the stored types and their pure rules, errors and limits.
//!
//! Stored types are written with bincode, which records no field names: the order of fields and variants is the format.

mod account;
mod audit;
mod checker;
mod client;
mod clock;
mod config;
mod error;
mod grant;
mod grants;
mod gray;
mod instance;
mod limits;
mod metadata;
mod names;
mod namespace;
mod overlay;
mod page;
mod pattern;
mod selector;
mod service;
mod sorted;
mod switches;

pub use account::{Accounts, Name, PasswordHash, Secret, TokenKey, User};
pub use audit::{AuditRecord, Trail};
pub use checker::{Checker, HttpCheck};
pub use client::{Author, ClientInfo};
pub use clock::{Clock, wall_ms};
pub use config::{Attributes, ChangeKind, ConfigType, Expected, Fingerprint, Head, Md5, Version};
pub use error::{Error, Result, Subject};
pub use grant::{CONFIG_AREA, Grant, LOCK_AREA, NAMING_AREA, Rights, matches_pattern};
pub use grants::{Grants, Role};
pub use gray::{Audience, BETA, Gray, Target};
pub use instance::{Address, Instance, Kind};
pub use limits::{Limits, check_length};
pub use metadata::Metadata;
pub use names::{ClusterName, ConfigKey, DEFAULT_GROUP, DEFAULT_NAMESPACE, Namespace, ServiceKey};
pub use namespace::NamespaceInfo;
pub use overlay::{MetadataEdit, Overlay, OverlayEdit};
pub use page::{Page, Paging};
pub use pattern::Pattern;
pub use selector::{Labels, Selector};
pub use service::{ClusterSettings, ServiceSettings, SettingsEdit, StoredService};
pub use sorted::{Keyed, SmallMap, Sorted};
pub use switches::{Switch, Switches};

/// A hash map with a quick, randomly seeded hash.
pub type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
pub type Set<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
/// A map with a lock for each shard.
pub type SharedMap<K, V> = dashmap::DashMap<K, V, foldhash::fast::RandomState>;
