//! The server's state and health, and the load of its nodes.

use serde_json::{Map, Value, json};

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::api::{App, scalar};
use crate::cluster::name_of;
use crate::model::{ClientInfo, Error, Result};

/// Nacos's default: a node may hold a tenth more than the average.
const SLACK: f64 = 0.1;

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(open GET "/v1/console/server/state" => bare_state),
        route!(open GET "/v1/cs/health" => health),
    ],
);

pub const V3: Table = (
    Dialect::Result,
    &[
        route!(open GET "/v3/console/server/state" => bare_state),
        route!(open GET "/v3/admin/core/state" => wrapped_state),
        route!(GET "/v3/admin/core/loader/current" => connections),
        route!(GET "/v3/admin/core/loader/cluster" => load),
        route!(POST "/v3/admin/core/loader/reloadClient" => close),
        route!(POST "/v3/admin/core/loader/reloadCurrent" => shed),
        route!(POST "/v3/admin/core/loader/smartReloadCluster" => balance),
    ],
);

/// Tools read it before they log in, so it tells only what they need for that.
fn state(app: &App) -> Value {
    let mode = if app.cluster.is_standalone() { "standalone" } else { "cluster" };
    let auth = app.access.is_on().to_string();
    json!({
        "server_name": "nacre",
        "version": env!("CARGO_PKG_VERSION"),
        "startup_mode": mode,
        "standalone_mode": mode,
        "function_mode": null,
        "auth_enabled": auth,
        "login_page_enabled": auth,
        "auth_system_type": "nacos",
        "auth_admin_request": "false",
    })
}

async fn bare_state(app: &App, _: &Call) -> Result<Response> {
    Ok(reply::json(&state(app)))
}

async fn wrapped_state(app: &App, _: &Call) -> Result<Response> {
    Ok(reply::result(&state(app)))
}

async fn health(app: &App, _: &Call) -> Result<Response> {
    Ok(reply::text(match app.cluster.readiness() {
        Err(reason) => format!("DOWN:{reason}"),
        Ok(()) if app.cluster.status().lookup_is_down => "DOWN:address server down. ".to_owned(),
        Ok(()) => "UP".to_owned(),
    }))
}

async fn connections(app: &App, call: &Call) -> Result<Response> {
    let describe = |ClientInfo { id, ip, port, agent, app }: &ClientInfo| {
        let meta = json!({
            "connectionId": id,
            "connectType": "GRPC",
            "clientIp": ip,
            "remotePort": port,
            "version": agent,
            "appName": app,
            "labels": { "source": "sdk" },
        });
        (id.to_string(), json!({ "traced": false, "abilityTable": {}, "metaInfo": meta }))
    };
    let all = app.connections.here(&call.caller)?;
    Ok(reply::result(&Map::from_iter(all.iter().map(|client| describe(client)))))
}

async fn load(app: &App, call: &Call) -> Result<Response> {
    let (nodes, members) =
        (app.connections.counts(&call.caller).await?, app.cluster.status().members);
    let detail = nodes.iter().map(|&(id, count)| {
        let address = members
            .iter()
            .find(|member| member.id == id)
            .and_then(|member| member.address.as_ref());
        let address = address.map_or_else(|| name_of(id), ToString::to_string);
        json!({ "address": address, "sdkConCount": count, "conCount": count })
    });
    let counts = || nodes.iter().map(|&(_, count)| count);
    let average = counts().sum::<usize>() / nodes.len();
    Ok(reply::result(&json!({
        "detail": Vec::from_iter(detail),
        "memberCount": members.len(),
        "metricsCount": nodes.len(),
        "completed": nodes.len() == members.len(),
        "max": counts().max(),
        "min": counts().min(),
        "avg": average,
        "threshold": format!("{:.1}", average as f64 * (1.0 + SLACK)),
        "total": counts().sum::<usize>(),
    })))
}

/// Only the Java SDK can be sent to a given node.
fn refuse_redirect(call: &Call) -> Result<()> {
    match &*call.params.text("redirectAddress")? {
        "" => Ok(()),
        _ => Err(Error::Unsupported("'redirectAddress'".to_owned())),
    }
}

fn closed(count: usize) -> Result<Response> {
    Ok(reply::result(&format!("closed: {count}")))
}

async fn close(app: &App, call: &Call) -> Result<Response> {
    refuse_redirect(call)?;
    app.connections.close(&call.caller, &call.params.required("connectionId")?)?;
    closed(1)
}

async fn shed(app: &App, call: &Call) -> Result<Response> {
    refuse_redirect(call)?;
    let keep =
        scalar::id("count", &call.params.text("count")?)?.ok_or_else(|| Error::missing("count"))?;
    closed(app.connections.shed(&call.caller, keep as usize)?)
}

async fn balance(app: &App, call: &Call) -> Result<Response> {
    let slack = call.params.number("loaderFactor")?.unwrap_or(SLACK);
    closed(app.connections.balance(&call.caller, slack).await?)
}
