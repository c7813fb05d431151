//! The fuzzy watch messages of the Java 3 SDK. Those for configs and for services differ only in their words.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;

use super::Message;
use super::message::{Fields, failure, push, success};
use super::outbox::Topic;
use super::request::Request;
use super::session::Link;
use crate::access::Caller;
use crate::admin::watches::{Key, Realm, Report, Scope, Watch};
use crate::api::json::Text;
use crate::api::{App, scalar};
use crate::model::{ConfigKey, Error, Map, Namespace, Result, ServiceKey};

const MOST_PATTERNS: usize = 256;
const LONGEST_PATTERN: usize = 1024;
const TOO_MANY_PATTERNS: u16 = 50310;
const TOO_MANY_MATCHES: u16 = 50311;

/// A pattern as its client wrote it: `namespace>>group>>name`.
pub type WatchId = (Realm, Arc<str>);
pub type OpenWatches = Mutex<Map<WatchId, Watch>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    group_key_pattern: Text<'a>,
    watch_type: Text<'a>,
    received_group_keys: Option<Vec<Text<'a>>>,
    #[serde(alias = "isInitializing")]
    initializing: Text<'a>,
}

struct Words {
    module: &'static str,
    sync: &'static str,
    notify: &'static str,
    key: &'static str,
    change_field: &'static str,
    /// For a key in a batch, one that came and one that went.
    changes: [&'static str; 3],
}

const CONFIGS: Words = Words {
    module: "config",
    sync: "ConfigFuzzyWatchSyncRequest",
    notify: "ConfigFuzzyWatchChangeNotifyRequest",
    key: "groupKey",
    change_field: "changeType",
    changes: ["ADD_CONFIG", "CONFIG_CHANGED", "DELETE_CONFIG"],
};

const SERVICES: Words = Words {
    module: "naming",
    sync: "NamingFuzzyWatchSyncRequest",
    notify: "NamingFuzzyWatchChangeNotifyRequest",
    key: "serviceKey",
    change_field: "changedType",
    changes: ["ADD_SERVICE", "ADD_SERVICE", "DELETE_SERVICE"],
};

pub fn watch(
    app: &App,
    caller: &Caller,
    link: &Link,
    realm: Realm,
    request: &Request,
) -> Result<Fields> {
    let body: Body = request.parse()?;
    let scope = read_scope(realm, &body.group_key_pattern)?;
    let id: WatchId = (realm, (*body.group_key_pattern).into());
    let mut open = link.watches.lock();
    match &*body.watch_type {
        "CANCEL_WATCH" => _ = open.remove(&id),
        "WATCH" if open.len() >= MOST_PATTERNS && !open.contains_key(&id) => {
            let reason =
                format_args!("the limit of {MOST_PATTERNS} patterns a connection is reached");
            return Ok(Fields::close(failure(TOO_MANY_PATTERNS, reason)));
        }
        "WATCH" => {
            let known = body
                .received_group_keys
                .iter()
                .flatten()
                .filter_map(|text| read_key(realm, text))
                .collect();
            let is_initial = scalar::flag("initializing", &body.initializing)?.unwrap_or(false);
            let (pushes, topic) = (link.pushes.clone(), Topic::Watch(id.clone()));
            match app.watches.watch(&app.naming, caller, scope, (known, is_initial), move || {
                pushes.send(topic.clone())
            }) {
                Err(limit @ Error::Overloaded(_)) => {
                    return Ok(Fields::close(failure(TOO_MANY_MATCHES, limit)));
                }
                watch => open.insert(id.clone(), watch?),
            };
            link.pushes.send(Topic::Watch(id));
        }
        _ => return Err(Error::invalid("watchType", "must be WATCH or CANCEL_WATCH")),
    }
    Ok(Fields::close(success()))
}

fn read_scope(realm: Realm, pattern: &str) -> Result<Scope> {
    match pattern.split(">>").collect::<Vec<_>>()[..] {
        [namespace, group, name] if pattern.len() <= LONGEST_PATTERN => Ok(Scope {
            realm,
            namespace: Namespace::new(namespace)?,
            group: group.into(),
            name: name.into(),
        }),
        _ => Err(Error::invalid(
            "groupKeyPattern",
            format_args!("must be namespace>>group>>name, in {LONGEST_PATTERN} bytes"),
        )),
    }
}

fn read_key(realm: Realm, text: &str) -> Option<Key> {
    let mut parts = text.splitn(3, if realm == Realm::Configs { "+" } else { "@@" });
    let [first, group, last] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    match realm {
        Realm::Configs => ConfigKey::new(last, group, first).ok().map(Key::Config),
        Realm::Services => ServiceKey::new(first, group, last).ok().map(Key::Service),
    }
}

fn write_key(key: &Key) -> String {
    let [namespace, group, name] = key.parts();
    match key {
        Key::Config(_) => [name, group, namespace].join("+"),
        Key::Service(_) => [namespace, group, name].join("@@"),
    }
}

/// One report at a time, each after the ack of the one before: the client must have all batches before their end.
pub fn notice(id: u64, link: &Link, watch_id: &WatchId) -> Option<Message> {
    let report = link.watches.lock().get(watch_id)?.next_report()?;
    link.pushes.send(Topic::Watch(watch_id.clone()));
    let words = if watch_id.0 == Realm::Configs { CONFIGS } else { SERVICES };
    let mut json = push(id, words.module);
    let (sync_type, keys, number, of) = match report {
        Report::Change { key, exists } => {
            json.raw(r#","syncType":"FUZZY_WATCH_RESOURCE_CHANGED","#)
                .value(words.key)
                .raw(":")
                .value(&write_key(&key));
            json.raw(",")
                .value(words.change_field)
                .raw(":")
                .value(words.changes[if exists { 1 } else { 2 }]);
            return Some(Fields::close(json).named(words.notify));
        }
        Report::Batch { keys, number, of, is_initial: true } => {
            ("FUZZY_WATCH_INIT_NOTIFY", keys, number, of)
        }
        Report::Batch { keys, number, of, is_initial: false } => {
            ("FUZZY_WATCH_DIFF_SYNC_NOTIFY", keys, number, of)
        }
        Report::InitialEnd => ("FINISH_FUZZY_WATCH_INIT_NOTIFY", Vec::new(), 0, 0),
    };
    let context =
        |key| serde_json::json!({ words.key: write_key(key), "changedType": words.changes[0] });
    json.raw(r#","syncType":"#).value(sync_type).raw(r#","groupKeyPattern":"#).value(&*watch_id.1);
    json.raw(r#","currentBatch":"#).value(&number).raw(r#","totalBatch":"#).value(&of);
    json.raw(r#","contexts":"#).value(&keys.iter().map(context).collect::<Vec<_>>());
    Some(Fields::close(json).named(words.sync))
}
