//! Making, configuring and listing services and their clusters.

use serde_json::{Value, json};

use super::write::{self, Generation};
use super::{read, settings};
use crate::api::App;
use crate::api::http::params::Params;
use crate::api::http::{Call, Response, reply};
use crate::model::{ClusterName, ClusterSettings, Error, Kind, Result, ServiceKey, SettingsEdit};
use crate::naming::ServiceDetail;

pub async fn create(app: &App, call: &Call) -> Result<Response> {
    let (key, change) = (read::key(&call.params)?, whole_edit(&call.params)?);
    write::done(call, app.naming.create_service(&call.caller, key, change).await)
}

pub async fn update(app: &App, call: &Call) -> Result<Response> {
    let (key, change) = (read::key(&call.params)?, whole_edit(&call.params)?);
    write::done(call, app.naming.configure_service(&call.caller, key, change).await)
}

pub async fn delete(app: &App, call: &Call) -> Result<Response> {
    write::done(call, app.naming.delete_service(&call.caller, read::key(&call.params)?).await)
}

/// Replaces what Nacos knows of. `healthCheckEnabled` is our own, so a client that leaves it out changes nothing.
fn whole_edit(params: &Params) -> Result<SettingsEdit> {
    Ok(SettingsEdit {
        protect_threshold: Some(params.number("protectThreshold")?.map(|share| share as f32)),
        metadata: Some(read::metadata(params)?.unwrap_or_default()),
        selector: Some(settings::read_selector(params)?),
        checks_paused: params.flag("healthCheckEnabled")?.map(|enabled| !enabled),
        cluster: None,
    })
}

pub async fn update_cluster(app: &App, call: &Call) -> Result<Response> {
    let Call { params, caller, .. } = call;
    let (key, name) = (read::key(params)?, ClusterName::new(&params.required("clusterName")?)?);
    let defaults = ClusterSettings::default();
    let check_port = params.integer("checkPort")?.map_or(Ok(defaults.check_port), u16::try_from);
    let cluster = ClusterSettings {
        checker: settings::read_checker(params)?,
        check_port: check_port.map_err(|_| Error::invalid("checkPort", "must be 1 to 65535"))?,
        checks_instance_port: params
            .flag("useInstancePort4Check")?
            .unwrap_or(defaults.checks_instance_port),
        metadata: read::metadata(params)?.unwrap_or_default(),
    };
    let change = SettingsEdit { cluster: Some((name, cluster)), ..Default::default() };
    write::done(call, app.naming.configure_service(caller, key, change).await)
}

pub async fn get(app: &App, call: &Call) -> Result<Response> {
    let detail = app.naming.service(&call.caller, read::key(&call.params)?);
    if write::generation(call) != Generation::V1 {
        return write::data(call, &with_cluster_map(&detail?, false));
    }
    let detail = detail.map_err(write::as_bad_request)?;
    let mut service = describe(&detail);
    service["clusters"] = clusters(&detail);
    write::data(call, &service)
}

pub async fn names(app: &App, call: &Call) -> Result<Response> {
    let group = call.params.text("groupName")?;
    let group = if group == "*" { None } else { Some(ServiceKey::check_group(&group)?) };
    let (namespace, paging) = (read::namespace(&call.params)?, read::paging(&call.params, 20)?);
    let page = app.naming.services(&call.caller, &namespace, group, paging);
    let names: Vec<&str> = page.items.iter().map(ServiceKey::name).collect();
    let field = if write::generation(call) == Generation::V1 { "doms" } else { "services" };
    write::data(call, &json!({ "count": page.total, field: names }))
}

pub async fn selector_types(_: &App, call: &Call) -> Result<Response> {
    let types = ["none", "label"];
    Ok(match write::generation(call) {
        Generation::V1 => reply::rest(&types),
        _ => reply::result(&types),
    })
}

pub async fn checkers(_: &App, call: &Call) -> Result<Response> {
    write::data(call, &settings::checkers())
}

/// The fields of a service, under the names of every generation.
pub fn describe(ServiceDetail { key, settings, instances }: &ServiceDetail) -> Value {
    // Through its shortest text, or 0.3 would be written 0.30000001192092896.
    let threshold = settings.protect_threshold.unwrap_or(0.0).to_string().parse::<f64>().ok();
    json!({
        "namespaceId": key.namespace(),
        "namespace": key.namespace(),
        "groupName": key.group(),
        "name": key.name(),
        "serviceName": key.name(),
        "protectThreshold": threshold,
        "metadata": write::metadata(&settings.metadata),
        "selector": settings::selector(&settings.selector),
        "ephemeral": instances.iter().any(|state| state.host.kind == Kind::Ephemeral),
        "healthCheckEnabled": !settings.checks_paused,
    })
}

pub fn clusters(detail: &ServiceDetail) -> Value {
    detail.clusters().into_iter().map(|name| cluster(detail, name)).collect()
}

pub fn with_cluster_map(detail: &ServiceDetail, with_hosts: bool) -> Value {
    let mut service = describe(detail);
    let map = &mut service["clusterMap"];
    *map =
        detail.clusters().into_iter().map(|name| (name.as_str(), cluster(detail, name))).collect();
    for state in detail.instances.iter().filter(|_| with_hosts) {
        if let Value::Array(hosts) = &mut map[state.host.instance.cluster.as_str()]["hosts"] {
            hosts.push(write::instance(&detail.key, state));
        }
    }
    service
}

/// The fields of a cluster, under the names of every generation.
fn cluster(detail: &ServiceDetail, name: &ClusterName) -> Value {
    let cluster = detail.settings.cluster(name);
    json!({
        "serviceName": detail.key.grouped_name(),
        "name": name,
        "clusterName": name,
        "healthChecker": settings::checker(&cluster.checker),
        "defaultPort": ClusterSettings::default().check_port,
        "defaultCheckPort": cluster.check_port,
        "healthyCheckPort": cluster.check_port,
        "useIPPort4Check": cluster.checks_instance_port,
        "useInstancePortForCheck": cluster.checks_instance_port,
        "metadata": write::metadata(&cluster.metadata),
        "hosts": [],
    })
}
