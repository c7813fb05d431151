//! Get, publish and delete.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{CACHE_CONTROL, LAST_MODIFIED};
use http::{HeaderName, HeaderValue, StatusCode};

use super::key;
use crate::api::http::{Call, Response, reply};
use crate::api::{App, draft};
use crate::config::Config;
use crate::model::{Error, Result};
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

pub async fn raw(app: &App, call: &Call) -> Result<Response> {
    let is_main = call.params.text("tag")?.is_empty();
    let found = app.configs.get(&call.caller, &key(call)?).await?.filter(|_| is_main);
    let Some(Config { head, content }) = found else {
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
    Ok(response)
}

pub async fn publish(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    // Nacos reads these two from headers alone. Ignoring the parameter would overwrite what the caller meant to spare.
    let field = |name: &str| match name {
        "betaIps" | "casMd5" if !call.header(name).is_empty() => Ok(call.header(name).into()),
        _ => call.params.text(name),
    };
    let content = call.params.exact("content")?.unwrap_or_default().into_owned();
    let draft = draft::read(content, &field("casMd5")?, field)?;
    app.configs.publish(&call.caller, key, draft).await?;
    Ok(reply::json(&true))
}

pub async fn remove(app: &App, call: &Call) -> Result<Response> {
    let key = key(call)?;
    if call.params.text("tag")?.is_empty() && call.params.flag("beta")? != Some(true) {
        app.configs.remove(&call.caller, key).await?;
    }
    Ok(reply::json(&true))
}
