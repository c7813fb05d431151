//! Prometheus's HTTP service discovery.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::App;
use crate::api::http::{Call, Response, reply, router};
use crate::model::{Error, Instance, Namespace, Paging, Result, ServiceKey};
use crate::naming::Search;

#[derive(Serialize)]
struct Target {
    targets: [String; 1],
    labels: BTreeMap<String, String>,
}

pub async fn targets(app: &App, call: &Call) -> Result<Response> {
    let path = percent_encoding::percent_decode_str(router::normalise(call.head.uri.path()));
    let path = path.decode_utf8().map_err(|_| Error::invalid("path", "is not UTF-8 text"))?;
    let scope = path.strip_prefix("/prometheus/namespaceId/");
    let (namespace, name) = match scope.and_then(|scope| scope.split_once("/service/")) {
        Some((namespace, name)) => (Some(namespace), Some(name)),
        None => (scope, None),
    };
    let search = Search {
        namespace: namespace.map(Namespace::new).transpose()?,
        name: name.unwrap_or_default(),
        ..Default::default()
    };
    let services = app.naming.details(&call.caller, &search, Paging::ALL).items;
    let named = services.iter().filter(|it| name.is_none_or(|name| name == it.key.name()));
    let targets =
        named.flat_map(|it| it.instances.iter().map(|state| target(&it.key, &state.host.instance)));
    Ok(reply::json(&targets.collect::<Vec<_>>()))
}

fn target(key: &ServiceKey, instance: &Instance) -> Target {
    let metadata = instance.metadata.to_map().into_iter();
    let mut labels: BTreeMap<_, _> = metadata.map(|(name, value)| (label(&name), value)).collect();
    let [namespace, group, service] = key.parts();
    let own = [
        ("__meta_clusterName", instance.cluster.as_str()),
        ("__meta_namespaceId", namespace),
        ("__meta_groupName", group),
        ("__meta_serviceName", service),
        ("__meta_healthy", if instance.healthy { "true" } else { "false" }),
        ("__meta_enabled", if instance.enabled { "true" } else { "false" }),
    ];
    labels.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    Target { targets: [instance.address.to_string()], labels }
}

/// Prometheus drops the whole answer over one illegal name.
fn label(key: &str) -> String {
    let lead = key.chars().next().is_none_or(|first| first.is_ascii_digit()).then_some('_');
    let legal = key.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    lead.into_iter().chain(legal).collect()
}
