//! Registration and heartbeats.

use serde::Deserialize;

use super::{read, write};
use crate::api::http::params::Params;
use crate::api::http::{Call, Response, reply};
use crate::api::json::{Json, Pairs, Text};
use crate::api::{App, scalar};
use crate::model::{Address, ClusterName, Error, Instance, Kind, Metadata, Result};
use crate::naming::Pulse;

/// The `beat` parameter of a full beat.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct FullBeat<'a> {
    ip: Text<'a>,
    port: Text<'a>,
    cluster: Text<'a>,
    weight: Text<'a>,
    metadata: Pairs<'a>,
}

pub async fn register(app: &App, call: &Call) -> Result<Response> {
    let Call { params, caller, .. } = call;
    let key = read::key(params)?;
    let instance = Instance {
        address: read::address(params)?,
        cluster: read::cluster(params)?,
        weight: read::weight(params)?.unwrap_or(1.0),
        healthy: params.flag("healthy")?.unwrap_or(true),
        enabled: read::enabled(params)?.unwrap_or(true),
        id: Box::default(),
        metadata: read::metadata(params)?.unwrap_or_default(),
    };
    let outcome = match read::kind(app, params)? {
        Kind::Ephemeral => app.naming.register_beating(caller, key, instance).await,
        Kind::Persistent => app.naming.register_persistent(caller, key, instance).await,
    };
    write::done(call, outcome)
}

pub async fn deregister(app: &App, call: &Call) -> Result<Response> {
    let Call { params, caller, .. } = call;
    let (key, address) = (read::key(params)?, read::address(params)?);
    let outcome = match read::kind(app, params)? {
        Kind::Ephemeral => app.naming.deregister_beating(caller, key, address).await,
        Kind::Persistent => app.naming.deregister_persistent(caller, key, address).await,
    };
    write::done(call, outcome)
}

/// Bare in v2 as well.
pub async fn beat(app: &App, call: &Call) -> Result<Response> {
    let (key, full) = (read::key(&call.params)?, full_beat(&call.params)?);
    let address = match &full {
        Some(instance) => instance.address.clone(),
        None => read::address(&call.params)?,
    };
    let interval = app.naming.beat(&call.caller, key, address, full).await?;
    let mut json = Json::with_capacity(80);
    // Old clients stop beating for good if an answer has no interval.
    json.raw(r#"{"clientBeatInterval":"#)
        .value(&interval.unwrap_or(Pulse::default().interval).as_millis())
        .raw(if interval.is_some() { r#","code":10200"# } else { r#","code":20404"# })
        .raw(r#","lightBeatEnabled":"#)
        .value(&app.naming.switches().light_beats)
        .raw("}");
    Ok(reply::bytes(reply::JSON, json.0))
}

/// The v3 client API's POST, which is a light beat if it says so.
pub async fn register_or_beat(app: &App, call: &Call) -> Result<Response> {
    if !read::is_set(&call.params, "heartBeat")? {
        return register(app, call).await;
    }
    let (key, address) = (read::key(&call.params)?, read::address(&call.params)?);
    Ok(match app.naming.beat(&call.caller, key, address, None).await? {
        Some(_) => reply::result(&"ok"),
        None => reply::enveloped(21003, Some("instance not found"), &()),
    })
}

fn full_beat(params: &Params) -> Result<Option<Instance>> {
    let text = params.text("beat")?;
    if text.is_empty() {
        return Ok(None);
    }
    let beat: FullBeat = read::json("beat", &text)?;
    let ip = if beat.ip.is_empty() { params.required("ip")? } else { beat.ip.0 };
    let port = match scalar::integer("port", &beat.port)? {
        Some(port) => port,
        None => params.integer("port")?.ok_or_else(|| Error::missing("port"))?,
    };
    let cluster = match beat.cluster.trim() {
        "" => read::cluster(params)?,
        name => ClusterName::new(name)?,
    };
    let defaults = Instance::at(Address::new(&ip, port)?);
    let weight = scalar::number("weight", &beat.weight)?.unwrap_or(defaults.weight);
    Ok(Some(Instance { cluster, weight, metadata: Metadata::new(beat.metadata.0), ..defaults }))
}
