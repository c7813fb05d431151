//! Who listens.

use std::collections::BTreeMap;

use serde_json::json;

use super::shapes::Shapes;
use super::{Generation, key, namespace};
use crate::api::App;
use crate::api::http::{Call, Response, reply};
use crate::cluster::name_of;
use crate::config::{Census, Listening};
use crate::model::Result;

pub async fn of_config(app: &App, call: &Call) -> Result<Response> {
    let all = app.configs.listeners_of(&call.caller, &key(call)?).await?;
    Ok(report(call, "config", all, |listening| listening.client.ip.to_string()))
}

pub async fn at_ip(app: &App, call: &Call) -> Result<Response> {
    let (namespace, everywhere) = (namespace(call)?, call.params.flag("all")?.unwrap_or(false));
    let mut all = app.configs.listeners_at(&call.caller, &call.params.required("ip")?).await?;
    all.listeners.retain(|listening| {
        (everywhere && namespace.is_default()) || listening.key.namespace() == namespace
    });
    let shapes = Shapes::of(call);
    Ok(report(call, "ip", all, |Listening { key, .. }| {
        [key.name(), key.group(), shapes.namespace(key)].join("+").trim_end_matches('+').to_owned()
    }))
}

fn report(
    call: &Call,
    kind: &str,
    Census { listeners: mut all, silent }: Census,
    name: impl Fn(&Listening) -> String,
) -> Response {
    // Several clients can share an address. One that is behind must not hide behind the others.
    all.sort_by_key(|listening| !listening.is_current);
    let md5 = |listening: &Listening| listening.held.map(|md5| md5.to_string()).unwrap_or_default();
    let status = BTreeMap::from_iter(all.iter().map(|listening| (name(listening), md5(listening))));
    let silent = Vec::from_iter(silent.into_iter().map(name_of));
    match Generation::of(call) {
        // The misspelling is Nacos's.
        Generation::V1 => reply::json(
            &json!({ "collectStatus": 200, "lisentersGroupkeyStatus": status, "silentNodes": silent }),
        ),
        _ => reply::result(
            &json!({ "queryType": kind, "listenersStatus": status, "silentNodes": silent }),
        ),
    }
}
