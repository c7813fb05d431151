//! Nacos's routes about the cluster's nodes.

use http::uri::Authority;
use serde_json::{Value, json};

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::admin::cluster as admin;
use crate::api::App;
use crate::cluster::{Address, Liveness, Member, name_of};
use crate::model::{Error, Result};

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(open GET "/serverlist" => server_list),
        route!(GET "/v1/core/cluster/nodes" => |app, call| rest(nodes(app, call))),
        route!(GET "/v1/core/cluster/self" => |app, call| rest(own(app, call))),
        route!(GET "/v1/core/cluster/simple/nodes" => |app, call| rest(addresses(app, call))),
        route!(GET "/v1/core/cluster/health" => |app, call| rest(own_state(app, call))),
        route!(POST "/v1/core/cluster/switch/lookup" => |app, call| rest(switch_lookup(app, call))),
        route!(GET "/v1/ns/operator/servers" => servers),
    ],
);

pub const V2_AND_V3: Table = (
    Dialect::Result,
    &[
        route!(GET "/v2/core/cluster/node/list" => |app, call| result(nodes(app, call))),
        route!(GET "/v2/core/cluster/node/self" => |app, call| result(own(app, call))),
        route!(GET "/v2/core/cluster/node/self/health" => |app, call| result(own_state(app, call))),
        route!(PUT "/v2/core/cluster/lookup" => |app, call| result(switch_lookup(app, call))),
        route!(GET "/v3/admin/core/cluster/node/list" => |app, call| result(nodes(app, call))),
        route!(GET "/v3/admin/core/cluster/node/self" => |app, call| result(own(app, call))),
        route!(PUT "/v3/admin/core/cluster/lookup" => |app, call| result(switch_lookup(app, call))),
    ],
);

async fn rest(data: Result<Value>) -> Result<Response> {
    Ok(reply::enveloped(200, None, &data?))
}

async fn result(data: Result<Value>) -> Result<Response> {
    Ok(reply::result(&data?))
}

/// A node that knows no address of its own is where the caller has reached it.
fn address_of(member: &Member, call: &Call) -> Option<Address> {
    let reached =
        || Address::parse(call.header("host").parse::<Authority>().ok()?.as_str(), 80).ok();
    member.address.clone().or_else(|| reached().filter(|_| member.is_self))
}

/// For SDKs that are given an `endpoint`, which they ask before they log in. Some split on CRLF only.
async fn server_list(app: &App, call: &Call) -> Result<Response> {
    let members = app.cluster.status().members;
    let serving = members
        .iter()
        .filter(|member| member.serving)
        .filter_map(|member| address_of(member, call));
    Ok(reply::text(serving.map(|address| format!("{address}\r\n")).collect::<String>()))
}

fn state_of(member: &Member) -> String {
    let is_starting = member.state == Liveness::Up && !member.serving;
    if is_starting { "STARTING".to_owned() } else { member.state.to_string() }
}

fn describe(member: &Member, call: &Call) -> Value {
    let address = address_of(member, call);
    json!({
        "ip": address.as_ref().map_or("", |address| &address.host),
        "port": address.as_ref().map_or(0, |address| address.port),
        "address": address.as_ref().map(Address::to_string).unwrap_or_default(),
        "state": state_of(member),
        "extendInfo": {
            "version": member.version,
            "raftPort": address.as_ref().map(|address| address.peer_port().to_string()),
            "nodeId": name_of(member.id),
            "role": member.role.to_string(),
            "lag": member.lag,
        },
        "abilities": {},
        "failAccessCnt": u8::from(member.state != Liveness::Up),
    })
}

fn members(app: &App, call: &Call) -> Result<Vec<Member>> {
    Ok(admin::status(&app.cluster, &call.caller)?.members)
}

fn nodes(app: &App, call: &Call) -> Result<Value> {
    let starts = [call.params.text("keyword")?, call.params.text("address")?];
    let state = call.params.text("state")?;
    let is_wanted = |member: &&Member| {
        let address =
            address_of(member, call).map(|address| address.to_string()).unwrap_or_default();
        starts.iter().all(|start| address.starts_with(&**start))
            && (state.is_empty() || state.eq_ignore_ascii_case(&state_of(member)))
    };
    Ok(members(app, call)?.iter().filter(is_wanted).map(|member| describe(member, call)).collect())
}

fn addresses(app: &App, call: &Call) -> Result<Value> {
    let members = members(app, call)?;
    Ok(members.iter().filter_map(|member| Some(address_of(member, call)?.to_string())).collect())
}

fn own(app: &App, call: &Call) -> Result<Value> {
    let own = members(app, call)?.into_iter().find(|member| member.is_self);
    let own = own.ok_or_else(|| Error::Unavailable("this node has been removed".to_owned()))?;
    Ok(describe(&own, call))
}

fn own_state(app: &App, call: &Call) -> Result<Value> {
    Ok(own(app, call)?["state"].take())
}

async fn servers(app: &App, call: &Call) -> Result<Response> {
    let (only_healthy, members) = (call.params.flag("healthy")? == Some(true), members(app, call)?);
    let wanted = members.iter().filter(|member| member.serving || !only_healthy);
    Ok(reply::json(
        &json!({ "servers": wanted.map(|member| describe(member, call)).collect::<Value>() }),
    ))
}

fn switch_lookup(app: &App, call: &Call) -> Result<Value> {
    admin::switch_lookup(&app.cluster, &call.caller, &call.params.required("type")?)?;
    Ok(true.into())
}
