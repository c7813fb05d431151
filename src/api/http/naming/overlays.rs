//! Reading and changing one instance, or the metadata of many.

use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::{read, write};
use crate::api::http::params::Params;
use crate::api::http::{Call, Response, reply};
use crate::api::json::Text;
use crate::api::{App, scalar};
use crate::model::{Address, Error, Kind, MetadataEdit, OverlayEdit, Result, Set};
use crate::naming::Host;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Named<'a> {
    ip: Text<'a>,
    port: Text<'a>,
}

pub async fn get(app: &App, call: &Call) -> Result<Response> {
    let key = read::key(&call.params)?;
    let state = app.naming.instance(&call.caller, &key, &read::address(&call.params)?)?;
    let mut instance = write::instance(&key, &state);
    if write::generation(call) == write::Generation::V1 {
        instance["service"] = json!(key.grouped_name());
    }
    write::data(call, &instance)
}

/// What is left out goes back to its default.
pub async fn update(app: &App, call: &Call) -> Result<Response> {
    let (key, address) = (read::key(&call.params)?, read::address(&call.params)?);
    let given = given(&call.params)?;
    let change = OverlayEdit {
        weight: given.weight.or(Some(1.0)),
        enabled: given.enabled.or(Some(true)),
        metadata: given.metadata.or(Some(MetadataEdit::Replace(Default::default()))),
    };
    write::done(call, app.naming.edit_instance(&call.caller, key, &address, change).await)
}

/// What is left out stays.
pub async fn patch(app: &App, call: &Call) -> Result<Response> {
    let (key, address) = (read::key(&call.params)?, read::address(&call.params)?);
    app.naming.edit_instance(&call.caller, key, &address, given(&call.params)?).await?;
    match write::generation(call) {
        write::Generation::V3 => write::done(call, Ok(())),
        _ => Ok(reply::text("ok")),
    }
}

pub async fn clear(app: &App, call: &Call) -> Result<Response> {
    let (key, address) = (read::key(&call.params)?, read::address(&call.params)?);
    write::done(call, app.naming.clear_overlay(&call.caller, key, address).await)
}

pub async fn set_health(app: &App, call: &Call) -> Result<Response> {
    let (key, address) = (read::key(&call.params)?, read::address(&call.params)?);
    let healthy = scalar::flag("healthy", &read::either(&call.params, "healthy", "valid")?)?;
    let healthy = healthy.ok_or_else(|| Error::missing("healthy"))?;
    write::done(call, app.naming.set_health(&call.caller, key, address, healthy).await)
}

/// PUT merges keys and DELETE removes them.
pub async fn batch_metadata(app: &App, call: &Call) -> Result<Response> {
    let (key, addresses) = (read::key(&call.params)?, named_addresses(&call.params)?);
    let metadata = read::metadata(&call.params)?.ok_or_else(|| Error::missing("metadata"))?;
    let kind = match &*call.params.text("consistencyType")? {
        "" => None,
        "ephemeral" => Some(Kind::Ephemeral),
        "persist" => Some(Kind::Persistent),
        _ => return Err(Error::invalid("consistencyType", "must be ephemeral or persist")),
    };
    let chosen = |host: &Host| {
        kind.is_none_or(|kind| kind == host.kind)
            && (addresses.is_empty() || addresses.contains(&host.instance.address))
    };
    let edit =
        if call.head.method == Method::DELETE { MetadataEdit::Remove } else { MetadataEdit::Merge };
    let change = OverlayEdit { metadata: Some(edit(metadata)), ..Default::default() };
    let updated = app.naming.edit_instances(&call.caller, key, chosen, change).await?;
    let updated = updated.iter().map(|Host { instance, kind, .. }| {
        let (address, cluster) = (&instance.address, &instance.cluster);
        let kind = if *kind == Kind::Ephemeral { "ephemeral" } else { "persist" };
        format!("{}:{}:unknown:{cluster}:{kind}", address.host(), address.port())
    });
    write::data(call, &json!({ "updated": updated.collect::<Vec<_>>() }))
}

fn given(params: &Params) -> Result<OverlayEdit> {
    let metadata = read::metadata(params)?.map(MetadataEdit::Replace);
    Ok(OverlayEdit { weight: read::weight(params)?, enabled: read::enabled(params)?, metadata })
}

/// None means all.
fn named_addresses(params: &Params) -> Result<Set<Address>> {
    let text = params.text("instances")?;
    let named: Vec<Named> =
        if text.is_empty() { Vec::new() } else { read::json("instances", &text)? };
    let address = |Named { ip, port }: &Named| {
        Address::new(ip, scalar::integer("port", port)?.ok_or_else(|| Error::missing("port"))?)
    };
    named.iter().map(address).collect()
}
