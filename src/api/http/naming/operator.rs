//! The registry's counts, and the switches that mean something here, under Nacos's names.

use serde_json::json;

use super::write;
use crate::api::http::{Call, Response};
use crate::api::{App, scalar};
use crate::model::{Error, Result, Switch};
use crate::naming::Pulse;

/// Without `onlyStatus=false`, this is the health probe of the 1.x clients.
pub async fn metrics(app: &App, call: &Call) -> Result<Response> {
    if call.params.flag("onlyStatus")?.unwrap_or(true) {
        return write::data(call, &json!({ "status": "UP" }));
    }
    let census = app.naming.census(&call.caller)?;
    let written = json!({
        "status": "UP",
        "serviceCount": census.services,
        "instanceCount": census.instances,
        "subscribeCount": census.subscriptions,
        "responsibleInstanceCount": census.own_instances,
        "clientCount": census.connections + census.beating_addresses + census.persistent_addresses,
        "connectionBasedClientCount": census.connections,
        "ephemeralIpPortClientCount": census.beating_addresses,
        "persistentIpPortClientCount": census.persistent_addresses,
    });
    write::data(call, &written)
}

pub async fn switches(app: &App, call: &Call) -> Result<Response> {
    let switches = app.naming.switches();
    let written = json!({
        "healthCheckEnabled": switches.health_checks,
        "checkTimes": switches.check_times,
        "pushEnabled": switches.udp_push,
        "defaultPushCacheMillis": switches.pushed_poll_ms,
        "defaultCacheMillis": switches.poll_ms,
        "lightBeatEnabled": switches.light_beats,
        "defaultInstanceEphemeral": switches.ephemeral_by_default,
        "clientBeatInterval": Pulse::default().interval.as_millis() as u64,
        "distroEnabled": true,
    });
    write::data(call, &written)
}

/// Takes an entry's name, and also the name that `switches` gives it.
pub async fn set_switch(app: &App, call: &Call) -> Result<Response> {
    let (entry, value) = (call.params.required("entry")?, call.params.required("value")?);
    let flag = || scalar::flag("value", &value).map(Option::unwrap_or_default);
    let number = || scalar::integer("value", &value).map(Option::unwrap_or_default);
    let switch = match &*entry {
        "check" | "healthCheckEnabled" => Switch::HealthChecks(flag()?),
        "healthCheckTimes" | "checkTimes" => Switch::CheckTimes(number()?),
        "pushEnabled" => Switch::UdpPush(flag()?),
        "pushCacheMillis" | "defaultPushCacheMillis" => Switch::PushedPollMs(number()?),
        "defaultCacheMillis" => Switch::PollMs(number()?),
        "lightBeatEnabled" => Switch::LightBeats(flag()?),
        "defaultInstanceEphemeral" => Switch::EphemeralByDefault(flag()?),
        _ => return Err(Error::invalid("entry", "is not a switch that Nacre can set")),
    };
    if super::read::is_set(&call.params, "debug")? {
        return Err(Error::Unsupported("a switch for one node only ('debug')".to_owned()));
    }
    write::done(call, app.naming.set_switch(&call.caller, switch).await)
}
