//! What the naming routes' replies share.

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::http::{Call, Response, reply, router};
use crate::api::json::Json;
use crate::model::{Error, Kind, Metadata, Result, ServiceKey};
use crate::naming::InstanceState;

/// Room for what comes before a list's hosts, unless the names are long.
const START_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    V1,
    V2,
    V3,
}

pub fn generation(call: &Call) -> Generation {
    match router::normalise(call.head.uri.path()).get(..3) {
        Some("/v2") => Generation::V2,
        Some("/v3") => Generation::V3,
        _ => Generation::V1,
    }
}

/// Bare in v1, and in the envelope later.
pub fn data(call: &Call, data: &impl Serialize) -> Result<Response> {
    Ok(if generation(call) == Generation::V1 { reply::json(data) } else { reply::result(data) })
}

/// As `data`, for an encoded array of hosts. `begin` writes what comes before it, and leaves `unclosed` objects open.
pub fn hosts(
    call: &Call,
    begin: impl FnOnce(&mut Json),
    hosts: Bytes,
    unclosed: usize,
) -> Response {
    let mut start = Json::with_capacity(START_BYTES);
    let is_enveloped = generation(call) != Generation::V1;
    begin(start.raw(if is_enveloped { r#"{"code":0,"message":"success","data":"# } else { "" }));
    let end = &"}}"[..unclosed + usize::from(is_enveloped)];
    reply::joined(reply::JSON, [start.0.into(), hosts, end.into()])
}

/// The answer to a change.
pub fn done(call: &Call, outcome: Result<()>) -> Result<Response> {
    match generation(call) {
        Generation::V1 => outcome.map(|()| reply::text("ok")).map_err(as_bad_request),
        _ => outcome.map(|()| reply::result(&"ok")),
    }
}

/// Most of v1 answers 400 where the service or instance is unknown.
pub fn as_bad_request(error: Error) -> Error {
    match error {
        Error::NotFound(..) => Error::invalid("serviceName", format_args!("is refused: {error}")),
        other => other,
    }
}

pub fn metadata(metadata: &Metadata) -> Value {
    json!(metadata.to_map())
}

/// An instance in its true state. `overlay` and `lastCheck` are our own.
pub fn instance(key: &ServiceKey, InstanceState { host, overlay, probe }: &InstanceState) -> Value {
    let (instance, service) = (&host.instance, key.grouped_name());
    let mut written = json!({
        "instanceId": instance.id_in(&service),
        "ip": instance.address.host(),
        "port": instance.address.port(),
        "weight": instance.weight,
        "healthy": instance.healthy,
        "valid": instance.healthy,
        "enabled": instance.enabled,
        "ephemeral": host.kind == Kind::Ephemeral,
        "clusterName": instance.cluster,
        "serviceName": service,
        "metadata": metadata(&instance.metadata),
    });
    if let Some(overlay) = overlay {
        written["overlay"] = json!({
            "weight": overlay.weight,
            "enabled": overlay.enabled,
            "metadata": metadata(&overlay.metadata),
            "hiddenKeys": overlay.hidden_keys,
        });
    }
    if let Some(probe) = probe {
        written["lastCheck"] = json!({
            "time": probe.at_ms,
            "responseMillis": probe.response_time.as_secs_f64() * 1000.0,
            "failure": probe.failure,
        });
    }
    written
}
