//! The operators' view of services and instances.

use serde_json::{Value, json};

use super::write::{self, Generation};
use super::{read, services};
use crate::api::App;
use crate::api::http::{Call, Response, reply};
use crate::model::{ClusterName, Error, Paging, Result, ServiceKey, Subject};
use crate::naming::{InstanceState, Search, ServiceDetail, ServiceSummary};

pub async fn services(app: &App, call: &Call) -> Result<Response> {
    let Call { params, caller, .. } = call;
    let is_v1 = write::generation(call) == Generation::V1;
    let search = Search {
        namespace: Some(read::namespace(params)?),
        group: &params.text("groupNameParam")?,
        name: &params.text("serviceNameParam")?,
        hide_empty: read::is_set(params, if is_v1 { "hasIpCount" } else { "ignoreEmptyService" })?,
    };
    let (paging, with_instances) =
        (read::paging(params, 100)?, read::is_set(params, "withInstances")?);
    let page = if with_instances {
        app.naming.details(caller, &search, paging).map(|it| services::with_cluster_map(&it, true))
    } else {
        app.naming.catalog(caller, &search, paging).map(row)
    };
    match (is_v1, with_instances) {
        (true, true) => write::data(call, &page.items),
        (true, false) => {
            write::data(call, &json!({ "count": page.total, "serviceList": page.items }))
        }
        (false, _) => write::data(call, &reply::page(page, paging)),
    }
}

fn row(summary: ServiceSummary) -> Value {
    json!({
        "name": summary.key.name(),
        "groupName": summary.key.group(),
        "clusterCount": summary.clusters,
        "ipCount": summary.instances,
        "healthyInstanceCount": summary.healthy,
        "triggerFlag": summary.protected.to_string(),
    })
}

pub async fn service(app: &App, call: &Call) -> Result<Response> {
    let detail = app.naming.service(&call.caller, read::key(&call.params)?)?;
    let (service, clusters) = (services::describe(&detail), services::clusters(&detail));
    write::data(call, &json!({ "service": service, "clusters": clusters }))
}

pub async fn instances(app: &App, call: &Call) -> Result<Response> {
    let Call { params, caller, .. } = call;
    let (detail, generation) =
        (app.naming.service(caller, read::key(params)?)?, write::generation(call));
    let cluster = match generation {
        Generation::V2 => None,
        _ => Some(known_cluster(&detail, read::cluster(params)?)?),
    };
    let (healthy_only, enabled_only) =
        (read::is_set(params, "healthyOnly")?, read::is_set(params, "enabledOnly")?);
    let chosen = detail.instances.iter().filter(|InstanceState { host, .. }| {
        cluster.as_ref().is_none_or(|cluster| *cluster == host.instance.cluster)
            && (host.instance.healthy || !healthy_only)
            && (host.instance.enabled || !enabled_only)
    });
    let paging =
        if generation == Generation::V3 { Paging::ALL } else { read::paging(params, i64::MAX)? };
    let page = paging.cut(chosen).map(|state| write::instance(&detail.key, state));
    match generation {
        Generation::V1 => write::data(call, &json!({ "list": page.items, "count": page.total })),
        Generation::V2 => {
            write::data(call, &json!({ "instances": page.items, "count": page.total }))
        }
        Generation::V3 => write::data(call, &page.items),
    }
}

fn known_cluster(detail: &ServiceDetail, name: ClusterName) -> Result<ClusterName> {
    if !detail.clusters().contains(&name) {
        return Err(Error::NotFound(Subject::Cluster, format!("{name} of {}", detail.key)));
    }
    Ok(name)
}

pub async fn statuses(app: &App, call: &Call) -> Result<Response> {
    let key = call.params.required("key")?;
    let (namespace, name) = key.split_once("##").unwrap_or(("", &key));
    let detail = app.naming.service(&call.caller, ServiceKey::new(namespace, "", name)?)?;
    let status = |InstanceState { host, .. }: &InstanceState| {
        format!("{}_{}", host.instance.address, host.instance.healthy)
    };
    write::data(call, &json!({ "ips": detail.instances.iter().map(status).collect::<Vec<_>>() }))
}
