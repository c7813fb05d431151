//! Looking at, stopping and promoting gray versions.

use serde_json::{Value, json};

use super::shapes::{Shapes, with};
use super::{key, namespace, wrapped};
use crate::api::http::{Call, Response, reply};
use crate::api::{App, draft};
use crate::model::{BETA, ConfigKey, Error, Gray, Result, Target};

fn describe(
    call: &Call,
    key: &ConfigKey,
    Gray { target, head }: &Gray,
    content: Option<&str>,
) -> Value {
    let (kind, priority) = match target {
        Target::Addresses(_) => ("beta", i32::MAX),
        Target::Tag(_) => ("tag", i32::MAX - 1),
        Target::Label { .. } => ("label", 0),
    };
    let rule = json!({ "type": kind, "version": "1.0.0", "expr": target.to_string(), "priority": priority });
    let more = json!({
        "grayName": target.name(),
        "grayRule": rule.to_string(),
        "betaIps": target.is_beta().then(|| target.to_string()),
    });
    with(Shapes::of(call).detail(key, head, content), more)
}

async fn named(app: &App, call: &Call, name: &str) -> Result<Response> {
    let key = key(call)?;
    let config = app.configs.gray(&call.caller, &key, name).await?;
    Ok(wrapped(
        call,
        &config.gray.map(|gray| describe(call, &key, &gray, Some(&config.content.text))),
    ))
}

pub async fn beta(app: &App, call: &Call) -> Result<Response> {
    named(app, call, BETA).await
}

pub async fn v1_beta(app: &App, call: &Call) -> Result<Response> {
    match beta(app, call).await {
        Err(Error::NotFound(..)) => Ok(reply::rest(&())),
        other => other,
    }
}

pub async fn one(app: &App, call: &Call) -> Result<Response> {
    named(app, call, &call.params.required("grayName")?).await
}

/// Of one config, or without a data id of the whole namespace.
pub async fn list(app: &App, call: &Call) -> Result<Response> {
    let all = if call.params.text("dataId")?.is_empty() {
        app.configs.grays_in(&call.caller, &namespace(call)?)
    } else {
        let key = key(call)?;
        app.configs
            .grays_of(&call.caller, &key)?
            .into_iter()
            .map(|gray| (key.clone(), gray))
            .collect()
    };
    Ok(reply::result(&Vec::from_iter(
        all.iter().map(|(key, gray)| describe(call, key, gray, None)),
    )))
}

pub async fn stop_beta(app: &App, call: &Call) -> Result<Response> {
    app.configs.stop_gray(&call.caller, key(call)?, BETA).await?;
    Ok(wrapped(call, &true))
}

pub async fn stop(app: &App, call: &Call) -> Result<Response> {
    app.configs.stop_gray(&call.caller, key(call)?, &call.params.required("grayName")?).await?;
    Ok(reply::result(&true))
}

pub async fn promote(app: &App, call: &Call) -> Result<Response> {
    let (name, expected) =
        (call.params.required("grayName")?, draft::expected(|name| call.params.text(name))?);
    app.configs.promote(&call.caller, key(call)?, &name, expected).await?;
    Ok(reply::result(&true))
}
