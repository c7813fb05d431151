//! The record of who changed what, when and from where.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Author;

/// Each is bounded alone, so that a flood of publishes cannot push out a change of rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trail {
    /// Configs, services and namespaces.
    Data,
    /// Users, roles and permissions.
    Access,
}

impl Trail {
    pub const ALL: [Self; 2] = [Self::Data, Self::Access];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditRecord {
    /// Its place in its trail, from 0.
    pub id: u64,
    pub time_ms: u64,
    pub author: Author,
    /// Such as `config.publish`.
    pub action: Cow<'static, str>,
    pub target: String,
    /// Never a content or a password.
    pub detail: String,
}
