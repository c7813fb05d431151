//! The config messages.

use bytes::Bytes;
use compact_str::CompactString;
use serde::Deserialize;

use super::message::{Fields, failure, push, success};
use super::outbox::{Spelling, Topic};
use super::request::Request;
use super::session::Link;
use crate::access::Caller;
use crate::api::json::{Json, Pairs, Text};
use crate::api::{App, audience, draft, scalar};
use crate::config::Config;
use crate::model::{ConfigKey, Error, Md5, Result, Subject};

pub const NO_CONFIG: &str = r#","lastModified":0,"beta":false"#;
/// With any other code, the Java SDK would serve its stale copy.
const NOT_FOUND: u16 = 300;

/// The fields of every config request, and of each entry of a listen.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    data_id: Text<'a>,
    group: Text<'a>,
    tenant: Text<'a>,
    tag: Text<'a>,
    md5: Text<'a>,
    content: Text<'a>,
    cas_md5: Text<'a>,
    /// The Node SDK puts it here and not in the map.
    r#type: Text<'a>,
    addition_map: Pairs<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Listen<'a> {
    listen: Text<'a>,
    config_listen_contexts: Option<Vec<Option<Body<'a>>>>,
}

impl Body<'_> {
    fn key(&self) -> Result<ConfigKey> {
        ConfigKey::new(&self.tenant, &self.group, &self.data_id)
    }
}

pub async fn query(app: &App, caller: &Caller, link: &Link, request: &Request) -> Result<Fields> {
    let (key, tag, listener) = {
        let body: Body = request.parse()?;
        (
            body.key()?,
            CompactString::from(body.tag.trim()),
            link.listener(&app.configs, Spelling::of(&body.tenant)),
        )
    };
    let for_listener = request.header("notify").map(|flag| !flag.eq_ignore_ascii_case(b"false"));
    // The notice came from another node, which may be further on.
    if for_listener == Some(true) && !listener.listens_to(&key) {
        Box::pin(app.cluster.catch_up()).await?;
    }
    let config = app.configs.get_for(caller, &key, &tag, || listener.audience()).await?;
    // An application's own read does not bring its listener up to date.
    if tag.is_empty() && for_listener != Some(false) {
        listener.fetched(&key, config.as_ref().map(|config| config.head.md5()));
    }
    let Some(config) = config else {
        let mut json = failure(NOT_FOUND, Error::NotFound(Subject::Config, key.to_string()));
        json.raw(NO_CONFIG);
        return Ok(Fields::close(json));
    };
    Ok(Fields {
        own: Json::default(),
        shared: config.content.sdk_reply.get_or_init(|| encode(&config)).clone(),
    })
}

/// No `tag`: the Go and Python SDKs declare it a boolean.
fn encode(Config { head, content, gray }: &Config) -> Bytes {
    let (version, mut json) = (&head.latest, success());
    json.raw(r#","beta":"#).value(&gray.as_ref().is_some_and(|gray| gray.target.is_beta()));
    json.raw(r#","md5":"#).value(&head.md5().to_string());
    json.raw(r#","contentType":"#).value(version.attributes.kind.name());
    json.raw(r#","lastModified":"#).value(&version.time_ms);
    json.raw(r#","encryptedDataKey":"#).value(&version.attributes.encrypted_data_key);
    json.raw(r#","content":"#).value(&content.text).raw("}");
    json.0.into_boxed_slice().into()
}

pub async fn publish(app: &App, caller: &Caller, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let key = body.key()?;
    let attribute = |name: &str| match (name, body.addition_map.get(name)) {
        ("type", "") => Ok((*body.r#type).into()),
        (_, text) => Ok(text.into()),
    };
    let draft = draft::read(body.content.0.into_owned(), &body.cas_md5, attribute)?;
    app.configs.publish(caller, key, draft).await?;
    Ok(Fields::close(success()))
}

pub async fn remove(app: &App, caller: &Caller, request: &Request) -> Result<Fields> {
    let body: Body = request.parse()?;
    let key = body.key()?;
    match body.tag.trim() {
        "" => app.configs.remove(caller, key).await?,
        // Nacos takes it for the name of a gray version, and SDK users for a tag.
        tag => app.configs.stop_tagged(caller, key, tag).await?,
    };
    Ok(Fields::close(success()))
}

pub fn listen(app: &App, caller: &Caller, link: &Link, request: &Request) -> Result<Fields> {
    let body: Listen = request.parse()?;
    link.listening.count();
    let listener = |spelling| link.listener(&app.configs, spelling);
    let listens = scalar::flag("listen", &body.listen)?.unwrap_or(true);
    if let Some(tag) = request.header(audience::TAG) {
        for spelling in [Spelling::Blank, Spelling::Named] {
            listener(spelling).set_tag(String::from_utf8_lossy(tag).trim());
        }
    }
    let mut json = success();
    json.raw(r#","changedConfigs":["#);
    let mut separator = "";
    // No config can have an illegal name, so such an entry has nothing to hear. It must not fail the others.
    let entries = body.config_listen_contexts.iter().flatten().flatten();
    let mut entries = entries.filter_map(|entry| Some((entry.key().ok()?, entry))).collect();
    if listens {
        caller.keep_readable(&mut entries, |(key, _)| key)?;
    }
    for (key, entry) in entries {
        let spelling = Spelling::of(&entry.tenant);
        if !listens {
            listener(spelling).unlisten(&key);
        } else if listener(spelling).listen(caller, &key, Md5::claimed(&entry.md5))? {
            write_names(json.raw(separator).raw("{"), &key, spelling).raw("}");
            separator = ",";
            // The Rust SDK ignores the answer to its first listen.
            link.pushes.remind(Topic::Config(key, spelling));
        }
    }
    json.raw("]");
    Ok(Fields::close(json))
}

pub fn notice(id: u64, key: &ConfigKey, spelling: Spelling) -> super::Message {
    let mut json = push(id, "config");
    write_names(json.raw(","), key, spelling);
    Fields::close(json).named("ConfigChangeNotifyRequest")
}

fn write_names<'j>(json: &'j mut Json, key: &ConfigKey, spelling: Spelling) -> &'j mut Json {
    let [namespace, group, data_id] = key.parts();
    let tenant = if spelling == Spelling::Blank { "" } else { namespace };
    json.raw(r#""dataId":"#)
        .value(data_id)
        .raw(r#","group":"#)
        .value(group)
        .raw(r#","tenant":"#)
        .value(tenant)
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(request: &Request) -> Result<()> {
    let listen: Listen = request.parse()?;
    let entries = listen.config_listen_contexts.iter().flatten().flatten();
    let named = entries.filter(|entry| (Md5::claimed(&entry.md5), entry.key()).1.is_ok()).count();
    let body: Body = request.parse()?;
    let _ =
        draft::read(String::new(), &body.cas_md5, |name| Ok(body.addition_map.get(name).into()));
    if named > 0 { Ok(()) } else { body.key().map(drop) }
}
