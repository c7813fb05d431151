//! Namespaces, in the three generations.

use serde_json::{Value, json};

use super::router::{Table, normalise, route};
use super::{Call, Dialect, Response, reply};
use crate::admin::namespaces::Summary;
use crate::api::App;
use crate::model::{Error, Namespace, NamespaceInfo, Result};

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(GET "/v1/console/namespaces" => v1_list),
        route!(GET "/v1/console/namespaces" if "show" = "all" => v1_get),
        route!(GET "/v1/console/namespaces" if "checkNamespaceIdExist" = "true" => v1_exists),
        route!(POST "/v1/console/namespaces" => v1_create),
        route!(PUT "/v1/console/namespaces" => v1_update),
        route!(DELETE "/v1/console/namespaces" => v1_remove),
    ],
);

pub const V2_AND_V3: Table = (
    Dialect::Result,
    &[
        route!(GET "/v2/console/namespace/list" => list),
        route!(GET "/v2/console/namespace" => get),
        route!(POST "/v2/console/namespace" => create),
        route!(PUT "/v2/console/namespace" => update),
        route!(DELETE "/v2/console/namespace" => remove),
        route!(GET "/v3/admin/core/namespace/list" => list),
        route!(GET "/v3/admin/core/namespace/check" => check),
        route!(GET "/v3/admin/core/namespace" => get),
        route!(POST "/v3/admin/core/namespace" => create),
        route!(PUT "/v3/admin/core/namespace" => update),
        route!(DELETE "/v3/admin/core/namespace" => remove),
    ],
);

fn describe(call: &Call, Summary { id, info, configs }: Summary) -> Value {
    let is_blank = id.is_default() && !normalise(call.head.uri.path()).starts_with("/v3/");
    json!({
        "namespace": if is_blank { "" } else { id.as_str() },
        "namespaceShowName": info.name,
        "namespaceDesc": info.description,
        // Clients expect Nacos's figure. No quota is enforced.
        "quota": 200,
        "configCount": configs,
        "type": if id.is_default() { 0 } else { 2 },
    })
}

fn all(app: &App, call: &Call) -> Vec<Value> {
    let summaries = app.namespaces.list(&call.caller, &app.naming);
    summaries.into_iter().map(|summary| describe(call, summary)).collect()
}

fn one(app: &App, call: &Call) -> Result<Value> {
    let id = Namespace::new(&call.params.text("namespaceId")?)?;
    Ok(describe(call, app.namespaces.get(&call.caller, &app.naming, &id)?))
}

fn exists(app: &App, call: &Call, parameter: &str) -> Result<bool> {
    let Some(id) = optional_id(call, parameter)? else { return Ok(false) };
    Ok(app.namespaces.get(&call.caller, &app.naming, &id).is_ok())
}

fn optional_id(call: &Call, parameter: &str) -> Result<Option<Namespace>> {
    let id = call.params.text(parameter)?;
    (!id.is_empty()).then(|| Namespace::new(&id)).transpose()
}

fn id(call: &Call, parameter: &str) -> Result<Namespace> {
    Namespace::new(&call.params.required(parameter)?)
}

fn info(call: &Call, name_parameter: &str) -> Result<NamespaceInfo> {
    Ok(NamespaceInfo {
        name: call.params.required(name_parameter)?.into(),
        description: call.params.text("namespaceDesc")?.into(),
    })
}

async fn create_from(app: &App, call: &Call, id_parameter: &str) -> Result<bool> {
    let (id, info) = (optional_id(call, id_parameter)?, info(call, "namespaceName")?);
    app.namespaces.create(&call.caller, id, info).await.map(|_| true)
}

async fn v1_list(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::rest(&all(app, call)))
}

async fn v1_get(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::json(&one(app, call)?))
}

async fn v1_exists(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::json(&exists(app, call, "customNamespaceId")?))
}

/// Scripts that set a server up create their namespaces on every run, and rely on `false` for one that exists.
async fn v1_create(app: &App, call: &Call) -> Result<Response> {
    match create_from(app, call, "customNamespaceId").await {
        Err(Error::Exists(..)) => Ok(reply::json(&false)),
        created => Ok(reply::json(&created?)),
    }
}

async fn v1_update(app: &App, call: &Call) -> Result<Response> {
    let (id, info) = (id(call, "namespace")?, info(call, "namespaceShowName")?);
    app.namespaces.update(&call.caller, &app.naming, id, info).await?;
    Ok(reply::json(&true))
}

async fn v1_remove(app: &App, call: &Call) -> Result<Response> {
    app.namespaces.remove(&call.caller, &app.naming, id(call, "namespaceId")?).await?;
    Ok(reply::json(&true))
}

async fn list(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::result(&all(app, call)))
}

async fn get(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::result(&one(app, call)?))
}

async fn check(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::result(&u8::from(exists(app, call, "namespaceId")?)))
}

async fn create(app: &App, call: &Call) -> Result<Response> {
    Ok(reply::result(&create_from(app, call, "namespaceId").await?))
}

async fn update(app: &App, call: &Call) -> Result<Response> {
    let (id, info) = (id(call, "namespaceId")?, info(call, "namespaceName")?);
    app.namespaces.update(&call.caller, &app.naming, id, info).await?;
    Ok(reply::result(&true))
}

async fn remove(app: &App, call: &Call) -> Result<Response> {
    app.namespaces.remove(&call.caller, &app.naming, id(call, "namespaceId")?).await?;
    Ok(reply::result(&true))
}
