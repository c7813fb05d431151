//! The layout of the tables: each row's key, and what its value holds in bincode.

use nacre_storage::{Frozen, codec};
use serde::de::DeserializeOwned;

use super::{Fault, Origin};
use crate::model::{Address, ConfigKey, Name, Namespace, ServiceKey, Trail};

/// The last revision given out: `u64`.
pub const REVISION: &[u8] = b"#";
/// `(ConfigKey, Head)`, for deleted configs too while their history is kept.
pub const HEADS: &[u8] = b"c";
/// `(Version, Option<String>)`: the content is there unless it is large or the version is a deletion.
const VERSIONS: &[u8] = b"v";
/// `String`: a large content, apart from its version so that listing history does not read it.
const LARGE_CONTENTS: &[u8] = b"w";
/// `(ConfigKey, Vec<Gray>)`. Each has one row in `VERSIONS`, under the id of its own head.
pub const GRAYS: &[u8] = b"g";
/// `(Namespace, NamespaceInfo)`.
pub const NAMESPACES: &[u8] = b"n";
/// `(ServiceKey, ServiceSettings)`.
pub const SERVICES: &[u8] = b"s";
/// `(ServiceKey, Instance)`.
pub const INSTANCES: &[u8] = b"i";
/// `TokenKey`.
pub const TOKEN_KEY: &[u8] = b"K";
/// `(Name, User)`.
pub const USERS: &[u8] = b"U";
/// `(Name, Grants)`, for each role that has any.
pub const GRANTS: &[u8] = b"G";
/// `AuditExtents`.
pub const AUDIT_EXTENTS: &[u8] = b"$";
/// `AuditRecord`.
const AUDIT_RECORDS: &[u8] = b"A";
/// `(ServiceKey, Address, Overlay)`.
pub const OVERLAYS: &[u8] = b"o";
/// `Switches`.
pub const SWITCHES: &[u8] = b"%";
/// `(Box<str>, u64)`: a lock's name and when it runs out.
pub const LOCKS: &[u8] = b"l";
/// `(Origin, Receipt)`: what a migration last copied. Only migrations read these, so no view holds them.
const RECEIPTS: &[u8] = b"m";

/// Up to this size a content shares the row of its version.
pub const SMALL_CONTENT_BYTES: usize = 16 << 10;

pub fn head(key: &ConfigKey) -> Vec<u8> {
    [HEADS, key.as_bytes()].concat()
}

pub fn version(config_id: u64, number: u64) -> Vec<u8> {
    content(config_id, number, false).into()
}

pub fn large_content(config_id: u64, number: u64) -> Vec<u8> {
    content(config_id, number, true).into()
}

/// The row that holds a content. In either table, the content's bytes are the end of the value.
pub fn content(config_id: u64, number: u64, is_large: bool) -> [u8; 17] {
    let mut key = [0; 17];
    key[..1].copy_from_slice(if is_large { LARGE_CONTENTS } else { VERSIONS });
    key[1..9].copy_from_slice(&config_id.to_be_bytes());
    key[9..].copy_from_slice(&number.to_be_bytes());
    key
}

pub fn grays(key: &ConfigKey) -> Vec<u8> {
    [GRAYS, key.as_bytes()].concat()
}

pub fn namespace(id: &Namespace) -> Vec<u8> {
    [NAMESPACES, id.as_str().as_bytes()].concat()
}

pub fn service(key: &ServiceKey) -> Vec<u8> {
    [SERVICES, key.as_bytes()].concat()
}

pub fn instance(key: &ServiceKey, address: &Address) -> Vec<u8> {
    at_address(INSTANCES, key, address)
}

pub fn overlay(key: &ServiceKey, address: &Address) -> Vec<u8> {
    at_address(OVERLAYS, key, address)
}

fn at_address(table: &[u8], key: &ServiceKey, address: &Address) -> Vec<u8> {
    [table, key.as_bytes(), b"\0", address.host().as_bytes(), b"\0", &address.port().to_be_bytes()]
        .concat()
}

pub fn user(name: &Name) -> Vec<u8> {
    [USERS, name.as_str().as_bytes()].concat()
}

pub fn grants(role: &Name) -> Vec<u8> {
    [GRANTS, role.as_str().as_bytes()].concat()
}

pub fn audit_record(trail: Trail, id: u64) -> Vec<u8> {
    [AUDIT_RECORDS, &[trail as u8], &id.to_be_bytes()].concat()
}

pub fn lock(name: &str) -> Vec<u8> {
    [LOCKS, name.as_bytes()].concat()
}

pub fn receipts(source: &str) -> Vec<u8> {
    [RECEIPTS, source.as_bytes(), b"\0"].concat()
}

pub fn receipt(origin: &Origin) -> Vec<u8> {
    [&receipts(&origin.source), &[origin.kind][..], origin.path.join("\0").as_bytes()].concat()
}

pub fn each<T: DeserializeOwned>(
    tables: &Frozen,
    table: &[u8],
    mut visit: impl FnMut(T),
) -> Result<(), Fault> {
    tables.scan(table, |_, value| codec::decode(value).map(&mut visit))
}
