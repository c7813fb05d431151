//! Who publishes and subscribes to what. Each object has the fields of v2 and of v3.

use serde_json::{Value, json};

use super::read;
use super::write::{self, Generation};
use crate::api::App;
use crate::api::http::params::Params;
use crate::api::http::{Call, Response, reply};
use crate::model::{ClientInfo, Error, Instance, Result, ServiceKey, Subject};
use crate::naming::ClientReport;

pub async fn ids(app: &App, call: &Call) -> Result<Response> {
    write::data(call, &app.naming.client_ids(&call.caller)?)
}

pub async fn summary(app: &App, call: &Call) -> Result<Response> {
    let (id, report) = report(app, call)?;
    let mut summary = json!({ "clientId": id, "ephemeral": true, "lastUpdatedTime": 0 });
    let is_connection = !id.contains('#');
    summary["clientType"] = json!(if is_connection { "connection" } else { "ipPort" });
    if let Some(info) = report.info {
        summary["connectType"] = json!(if is_connection { "GRPC" } else { "UDP" });
        (summary["appName"], summary["version"]) = (json!(info.app), json!(info.agent));
        (summary["clientIp"], summary["clientPort"]) = (json!(info.ip), json!(info.port));
    }
    write::data(call, &summary)
}

pub async fn published(app: &App, call: &Call) -> Result<Response> {
    let (id, report) = report(app, call)?;
    let field = if is_v2(call) { "registeredInstance" } else { "publisherInfo" };
    let rows = report.published.iter().map(|(key, it)| service_row(key, field, publisher(&id, it)));
    write::data(call, &rows.collect::<Value>())
}

pub async fn subscribed(app: &App, call: &Call) -> Result<Response> {
    let (_, ClientReport { info, subscribed, .. }) = report(app, call)?;
    let about = json!(info.as_deref().map(subscriber));
    let rows =
        subscribed.iter().map(|it| service_row(&it.service, "subscriberInfo", about.clone()));
    write::data(call, &rows.collect::<Value>())
}

pub async fn publishers(app: &App, call: &Call) -> Result<Response> {
    let is_asked_for = address_filter(&call.params)?;
    let mut all = app.naming.publishers(&call.caller, &read::key(&call.params)?)?;
    all.retain(|it| is_asked_for(it.instance.address.host(), it.instance.address.port()));
    write::data(
        call,
        &all.iter().map(|it| publisher(&it.client_id, &it.instance)).collect::<Value>(),
    )
}

pub async fn subscribers(app: &App, call: &Call) -> Result<Response> {
    let is_asked_for = address_filter(&call.params)?;
    let mut all = app.naming.subscribers(&call.caller, &read::key(&call.params)?).await?;
    all.retain(|(client, _)| is_asked_for(&client.ip, client.port));
    all.sort_by(|a, b| a.0.id.cmp(&b.0.id));
    all.dedup_by(|a, b| a.0.id == b.0.id);
    write::data(call, &all.iter().map(|(client, _)| subscriber(client)).collect::<Value>())
}

/// A page of a service's subscriptions.
pub async fn subscriptions(app: &App, call: &Call) -> Result<Response> {
    let is_v1 = write::generation(call) == Generation::V1;
    let key = read::key(&call.params)?;
    let paging = read::paging(&call.params, if is_v1 { 1000 } else { 100 })?;
    let mut all = app.naming.subscribers(&call.caller, &key).await?;
    all.sort_by(|a, b| (&a.0.id, a.1.as_str()).cmp(&(&b.0.id, b.1.as_str())));
    let name = if is_v1 { key.grouped_name() } else { key.name().to_owned() };
    let page = paging.cut(all).map(|(client, clusters)| {
        let mut row = subscriber(&client);
        (row["namespaceId"], row["groupName"]) = (json!(key.namespace()), json!(key.group()));
        (row["serviceName"], row["cluster"]) = (json!(name), json!(clusters.as_str()));
        row
    });
    if is_v1 {
        return write::data(call, &json!({ "subscribers": page.items, "count": page.total }));
    }
    write::data(call, &reply::page(page, paging))
}

fn is_v2(call: &Call) -> bool {
    write::generation(call) == Generation::V2
}

fn report(app: &App, call: &Call) -> Result<(String, ClientReport)> {
    let id = call.params.required("clientId")?.into_owned();
    match app.naming.client_report(&call.caller, &id)? {
        Some(report) => Ok((id, report)),
        None => Err(Error::NotFound(Subject::Client, id)),
    }
}

fn address_filter(params: &Params) -> Result<impl Fn(&str, u16) -> bool> {
    let (wanted_ip, wanted_port) = (params.text("ip")?, params.integer("port")?);
    Ok(move |ip: &str, port: u16| {
        (wanted_ip.is_empty() || wanted_ip == ip)
            && wanted_port.is_none_or(|it| it == i64::from(port))
    })
}

fn service_row(key: &ServiceKey, field: &str, detail: Value) -> Value {
    let [namespace, group, name] = key.parts();
    json!({
        "namespace": namespace,
        "namespaceId": namespace,
        "group": group,
        "groupName": group,
        "serviceName": name,
        field: detail,
    })
}

fn publisher(client_id: &str, Instance { address, cluster, .. }: &Instance) -> Value {
    json!({
        "clientId": client_id,
        "ip": address.host(),
        "port": address.port(),
        "cluster": cluster,
        "clusterName": cluster,
    })
}

fn subscriber(ClientInfo { id, ip, port, agent, app }: &ClientInfo) -> Value {
    let address = format!("{ip}:{port}");
    json!({
        "clientId": id,
        "ip": ip,
        "port": port,
        "agent": agent,
        "app": app,
        "appName": app,
        "addr": address,
        "addrStr": address,
        "address": address,
    })
}
