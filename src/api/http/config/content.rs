//! Get, publish and delete.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{CACHE_CONTROL, LAST_MODIFIED};
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::json;

use super::shapes::Shapes;
use super::{Generation, answer, audience, either, ids, json_body, key, tenant, wrapped};
use crate::access::Action;
use crate::api::http::{Call, Response, reply};
use crate::api::json::Pairs;
use crate::api::{App, draft, scalar};
use crate::config::{Config, Write};
use crate::model::{ConfigKey, Error, Expected, Result, Subject, Target};
use crate::state::Content;

const CONFIG_TYPE: HeaderName = HeaderName::from_static("config-type");
const CONTENT_MD5: HeaderName = HeaderName::from_static("content-md5");
const ENCRYPTED_DATA_KEY: HeaderName = HeaderName::from_static("encrypted-data-key");

/// Lends a cached content to a response.
struct Lent(Arc<Content>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        self.0.text.as_bytes()
    }
}

async fn served(app: &App, call: &Call, key: &ConfigKey) -> Result<Option<Config>> {
    app.configs.get_for(&call.caller, key, &call.params.text("tag")?, || audience(call)).await
}

fn missing(key: &ConfigKey) -> Error {
    Error::NotFound(Subject::Config, key.to_string())
}

pub async fn raw(app: &App, call: &Call) -> Result<Response> {
    let Some(Config { head, content, gray }) = served(app, call, &key(call)?).await? else {
        let missing = reply::text("config data not exist\n");
        return Ok(reply::with_status(StatusCode::NOT_FOUND, missing));
    };
    let value = |text: String| HeaderValue::try_from(text).map_err(Error::internal);
    let version = &head.latest;
    let modified = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(version.time_ms));

    let mut response = reply::text(Bytes::from_owner(Lent(content)));
    let headers = response.headers_mut();
    headers.insert(CONFIG_TYPE, HeaderValue::from_static(version.attributes.kind.name()));
    headers.insert(CONTENT_MD5, value(head.md5().to_string())?);
    headers.insert(LAST_MODIFIED, value(modified)?);
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache,no-store"));
    if !version.attributes.encrypted_data_key.is_empty() {
        headers
            .insert(ENCRYPTED_DATA_KEY, value(version.attributes.encrypted_data_key.to_string())?);
    }
    match gray.as_ref().map(|gray| &gray.target) {
        Some(Target::Addresses(_)) => {
            _ = headers.insert("isbeta", HeaderValue::from_static("true"))
        }
        Some(Target::Tag(tag)) => _ = headers.insert("vipserver-tag", value(tag.clone())?),
        Some(Target::Label { .. }) | None => {}
    }
    Ok(response)
}

pub async fn text(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    let config = served(app, call, &key).await?.ok_or_else(|| missing(&key))?;
    Ok(reply::result(&config.content.text))
}

pub async fn for_client(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    let Some(Config { head, content, gray }) = served(app, call, &key).await? else {
        return Ok(reply::enveloped(20004, Some("resource not found"), &()));
    };
    let target = gray.as_ref().map(|gray| &gray.target);
    Ok(reply::result(&json!({
        "resultCode": 200,
        "errorCode": 0,
        "success": true,
        "content": content.text,
        "md5": head.md5().to_string(),
        "contentType": head.latest.attributes.kind.name(),
        "encryptedDataKey": head.latest.attributes.encrypted_data_key,
        "lastModified": head.latest.time_ms,
        "beta": target.is_some_and(Target::is_beta),
        "tag": target.and_then(Target::as_tag),
    })))
}

pub async fn detail(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    match app.configs.get(&call.caller, &key).await? {
        Some(Config { head, content, .. }) => {
            Ok(answer(call, &Shapes::of(call).detail(&key, &head, Some(&content.text))))
        }
        None if Generation::of(call) == Generation::V1 => Ok(reply::text("")),
        None => Err(missing(&key)),
    }
}

pub async fn catalog(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    let head = app.configs.history_head(&call.caller, &key)?.filter(|head| !head.is_deleted());
    Ok(reply::rest(&head.map(|head| Shapes::of(call).detail(&key, &head, None))))
}

pub async fn publish(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    let field = |name: &str| match name {
        // Nacos reads these from headers alone. Ignoring the parameter would overwrite what the caller meant to spare.
        "betaIps" | "casMd5"
            if let Some(header) = call.head.headers.get(name).filter(|it| !it.is_empty()) =>
        {
            Ok(String::from_utf8_lossy(header.as_bytes()))
        }
        "config_tags" => either(call, name, "configTags"),
        _ => call.params.text(name),
    };
    let content = call.params.exact("content")?.unwrap_or_default().into_owned();
    let draft = draft::read(content, &field("casMd5")?, field)?;
    app.configs.publish(&call.caller, key, draft).await?;
    Ok(answer(call, &true))
}

pub async fn remove(app: &App, call: &Call) -> Result<Response> {
    let (caller, key) = (&call.caller, key(call)?);
    match [&*call.params.text("tag")?, &*call.params.text("grayName")?] {
        ["", ""] if call.params.flag("beta")? == Some(true) => {
            return super::gray::stop_beta(app, call).await;
        }
        ["", ""] => {
            let expected = draft::expected(|name| call.params.text(name))?;
            app.configs.remove_if(caller, key, expected).await?
        }
        ["", name] => app.configs.stop_gray(caller, key, name).await?,
        [tag, _] => app.configs.stop_gray(caller, key, &Target::tag(tag)?.name()).await?,
    };
    Ok(answer(call, &true))
}

pub async fn remove_by_ids(app: &App, call: &Call) -> Result<Response> {
    call.params.required("ids")?;
    let all = app.configs.with_ids(&call.caller, Action::Write, &ids(call)?).await?;
    let removals = all.into_values().map(|found| (found.key, Write::Remove(Expected::Anything)));
    app.configs.write_all(&call.caller, removals.collect()).await?;
    Ok(wrapped(call, &true))
}

/// The body is a JSON array of objects, each with the parameters of a publish, or with a key and `"remove": true`.
pub async fn write_all(app: &App, call: &Call) -> Result<Response> {
    let tenant = tenant(call)?;
    let write = |fields: &Pairs| {
        let namespace = Some(fields.get("namespaceId")).filter(|id| !id.is_empty());
        let key = ConfigKey::new(
            namespace.unwrap_or(&tenant),
            fields.get("groupName"),
            fields.get("dataId"),
        )?;
        let field = |name: &str| {
            Ok(Cow::from(fields.get(if name == "config_tags" { "configTags" } else { name })))
        };
        let draft = draft::read(fields.get("content").to_owned(), fields.get("casMd5"), field)?;
        Ok(match scalar::flag("remove", fields.get("remove"))? {
            Some(true) if draft.target.is_some() => {
                return Err(Error::Unsupported("stopping a gray version in a batch".to_owned()));
            }
            Some(true) => (key, Write::Remove(draft.expected)),
            _ => (key, Write::Publish(Box::new(draft))),
        })
    };
    let items: Vec<Pairs> = json_body(call)?;
    crate::config::check_write_count(items.len())?;
    app.configs.write_all(&call.caller, items.iter().map(write).collect::<Result<_>>()?).await?;
    Ok(reply::result(&true))
}
