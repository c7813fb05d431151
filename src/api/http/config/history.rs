//! History, as Nacos records it and as plain versions.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::shapes::{Shapes, with};
use super::{Generation, answer, id, key, paging, tenant};
use crate::api::http::{Call, Response, reply};
use crate::api::{App, draft};
use crate::config::Record;
use crate::model::{ChangeKind, ConfigKey, Error, Namespace, Result, Subject, Version};

/// `shown` gives the content and attributes, and `change` who did what and when.
fn describe(
    call: &Call,
    key: &ConfigKey,
    change: &Version,
    shown: &Version,
    content: Option<&str>,
) -> Value {
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(change.time_ms));
    let time = time.to_string().replace('Z', "+0000");
    let attributes = &shown.attributes;
    let more = json!({
        "type": attributes.kind.name(),
        "c_desc": attributes.description,
        "config_tags": attributes.tags,
        "c_use": attributes.usage,
        "effect": attributes.effect,
        "c_schema": attributes.schema,
    });
    let about_change = json!({
        "id": change.revision.to_string(),
        "lastId": -1,
        "opType": match change.change {
            ChangeKind::Created => "I",
            ChangeKind::Updated => "U",
            ChangeKind::Deleted => "D",
        },
        "srcIp": change.author.ip,
        "srcUser": change.author.user,
        "note": change.note,
        "publishType": "formal",
        "grayName": "",
        "extInfo": more.to_string(),
        "createdTime": time,
        "lastModifiedTime": time,
        "createTime": change.time_ms,
        "modifyTime": change.time_ms,
    });
    with(Shapes::of(call).version(key, shown, content), about_change)
}

pub async fn list(app: &App, call: &Call) -> Result<Response> {
    let (key, paging) = (key(call)?, paging(call)?);
    let records = app.configs.records(&call.caller, &key, paging).await?;
    let page = records.map(|Record { change, shown }| describe(call, &key, &change, &shown, None));
    Ok(answer(call, &reply::page(page, paging)))
}

async fn record(app: &App, call: &Call, key: &ConfigKey, revision: u64) -> Result<Response> {
    let (Record { change, shown }, content) =
        app.configs.record(&call.caller, key, revision).await?;
    Ok(answer(call, &describe(call, key, &change, &shown, Some(&content))))
}

fn empty_in_v1(call: &Call, response: Result<Response>) -> Result<Response> {
    match response {
        Err(Error::NotFound(..)) if Generation::of(call) == Generation::V1 => Ok(reply::text("")),
        other => other,
    }
}

pub async fn one(app: &App, call: &Call) -> Result<Response> {
    empty_in_v1(call, record(app, call, &key(call)?, id(call, "nid")?).await)
}

pub async fn previous(app: &App, call: &Call) -> Result<Response> {
    let (key, id) = (key(call)?, id(call, "id")?);
    let response = match app.configs.history_head(&call.caller, &key)?.filter(|head| head.id == id)
    {
        Some(head) => record(app, call, &key, head.latest.revision).await,
        None => Err(Error::NotFound(Subject::Config, format!("{key} with the id {id}"))),
    };
    empty_in_v1(call, response)
}

pub async fn versions(app: &App, call: &Call) -> Result<Response> {
    let (key, paging) = (key(call)?, paging(call)?);
    let versions = app.configs.history(&call.caller, &key, paging).await?;
    let page = versions.map(|version| describe(call, &key, &version, &version, None));
    Ok(reply::result(&reply::page(page, paging)))
}

pub async fn version(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    let (version, content) = app.configs.version(&call.caller, &key, id(call, "revision")?).await?;
    Ok(reply::result(&describe(call, &key, &version, &version, Some(&content))))
}

/// Without a namespace, of all of them.
pub async fn recent(app: &App, call: &Call) -> Result<Response> {
    let tenant = tenant(call)?;
    let namespace = (!tenant.is_empty()).then(|| Namespace::new(&tenant)).transpose()?;
    let changes = app.configs.recent_changes(&call.caller, namespace, paging(call)?.size).await?;
    let items = changes.iter().map(|(key, version)| describe(call, key, version, version, None));
    Ok(reply::result(&Vec::from_iter(items)))
}

pub async fn roll_back(app: &App, call: &Call) -> Result<Response> {
    let expected = draft::expected(|name| call.params.text(name))?;
    app.configs.roll_back(&call.caller, key(call)?, id(call, "revision")?, expected).await?;
    Ok(reply::result(&true))
}
