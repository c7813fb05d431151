//! Finds the service that a DNS name stands for. DNS ignores case and spells fewer names than Nacos does.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::RwLock;

use super::targets::Targets;
use crate::model::{DEFAULT_GROUP, DEFAULT_NAMESPACE, Md5, Namespace, ServiceKey};
use crate::naming::Presence;

const LONGEST_LABEL: usize = 63;
const HASH_DIGITS: usize = 8;

pub struct Entry {
    pub key: ServiceKey,
    pub targets: ArcSwapOption<Targets>,
}

pub enum Found {
    Service(Arc<Entry>),
    /// No service, but longer names end with this one. A resolver that is told otherwise stops asking for them.
    Branch,
    Nothing,
}

pub struct Names {
    namespaces: Vec<Namespace>,
    /// By `namespace.group.service` in plain labels. Each service is there twice: see `labels`.
    services: RwLock<BTreeMap<String, Vec<Arc<Entry>>>>,
}

impl Names {
    pub fn new(namespaces: Vec<Namespace>) -> Self {
        Self { namespaces, services: RwLock::default() }
    }

    pub fn follow(&self, key: &ServiceKey, presence: Presence) {
        if presence == Presence::Stayed || !self.namespaces.contains(&key.namespace()) {
            return;
        }
        let entry = Arc::new(Entry { key: key.clone(), targets: ArcSwapOption::empty() });
        let [namespace, group, _] = key.parts();
        let paths = labels(key).map(|label| path([namespace, group, &label]));
        let mut services = self.services.write();
        for path in paths {
            let sharing = services.entry(path.clone()).or_default();
            sharing.retain(|entry| entry.key != *key);
            if presence == Presence::Appeared {
                sharing.push(entry.clone());
            } else if sharing.is_empty() {
                services.remove(&path);
            }
        }
    }

    /// `labels` are those before the zone: `service[.group[.namespace]]`, or `_service._tcp` in place of the service.
    pub fn find(&self, labels: &[&str]) -> Found {
        let is_protocol =
            |label: &str| label.eq_ignore_ascii_case("_tcp") || label.eq_ignore_ascii_case("_udp");
        let (service, scope) = match labels {
            [service, protocol, scope @ ..] if is_protocol(protocol) => {
                (service.strip_prefix('_').unwrap_or(service), scope)
            }
            [protocol, ..] if is_protocol(protocol) => return Found::Branch,
            [service, scope @ ..] => (*service, scope),
            [] => return Found::Branch,
        };
        let asked = match *scope {
            [] => [DEFAULT_NAMESPACE, DEFAULT_GROUP, service],
            [group] => [DEFAULT_NAMESPACE, group, service],
            [group, namespace] => [namespace, group, service],
            _ => return Found::Nothing,
        };
        let services = self.services.read();
        if let Some(entry) = services.get(&path(asked)).and_then(|sharing| choose(sharing, asked)) {
            return Found::Service(entry.clone());
        }
        let leads_on = |prefix: String| {
            services
                .range(prefix.clone()..)
                .next()
                .is_some_and(|(path, _)| path.starts_with(&prefix))
        };
        let is_branch = match *scope {
            [] => leads_on(path([service, ""])) || leads_on(path([DEFAULT_NAMESPACE, service, ""])),
            [namespace] => leads_on(path([namespace, service, ""])),
            _ => false,
        };
        if is_branch { Found::Branch } else { Found::Nothing }
    }
}

/// Of several services with one plain name, only one that is spelled exactly so is taken: a guess could misroute calls.
fn choose<'a>(sharing: &'a [Arc<Entry>], asked: [&str; 3]) -> Option<&'a Arc<Entry>> {
    if let [only] = sharing {
        return Some(only);
    }
    let mut spelled_so = sharing.iter().filter(|entry| {
        let [_, _, name] = entry.key.parts();
        name == asked[2].to_ascii_lowercase()
    });
    let chosen = spelled_so.next().filter(|_| spelled_so.next().is_none());
    if chosen.is_none() {
        let choices: Vec<_> = sharing
            .iter()
            .map(|entry| format!("{} for {}", labels(&entry.key)[1], entry.key))
            .collect();
        tracing::warn!("a DNS name fits several services; ask for {}", choices.join(", or "));
    }
    chosen
}

/// A service's plain label, and one that it shares with no other.
fn labels(key: &ServiceKey) -> [String; 2] {
    let plain = path([key.name()]);
    let hash = Md5::of(&key.grouped_name()).to_string();
    let unique = format!("{plain:.*}-{hash:.HASH_DIGITS$}", LONGEST_LABEL - 1 - HASH_DIGITS);
    [plain, unique]
}

/// Joins the plain forms of names: lower case, with `-` for all but ASCII letters and digits, and cut to fit a label.
fn path<const N: usize>(names: [&str; N]) -> String {
    let mut path = String::with_capacity(64);
    for name in names {
        let plain = name
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
        path.extend(plain.take(LONGEST_LABEL).chain(['.']));
    }
    path.pop();
    path
}
