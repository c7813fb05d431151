//! A source's services and their persistent instances.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::link::Result;
use super::row::Row;
use super::{Dialect, Earlier, Haul, Source, name};
use crate::wire::typed::item::{Body, Check, Service};
use crate::wire::typed::item_name::Kind;
use crate::wire::typed::{Instance, ItemName};

/// Sources keep these lists in memory and in no fixed order, so one page is best.
const PAGE: usize = 100_000;

pub struct ListedService {
    /// Namespace, group and name.
    pub path: [String; 3],
    row: Value,
}

impl ListedService {
    pub fn name(&self) -> ItemName {
        name(Kind::Service, self.path.iter().map(String::as_str))
    }
}

impl Source {
    pub async fn services(&self, namespace: &str) -> Result<Vec<ListedService>> {
        let route = match self.dialect {
            Dialect::V1 | Dialect::RnacosOpen => "/v1/ns/catalog/services",
            Dialect::V3 => "/v3/admin/ns/service/list",
            Dialect::RnacosConsole => "/service/list",
        };
        let listed = |row: &Value| ListedService {
            path: [namespace, row.text(&["groupName"]), row.text(&["name"])].map(String::from),
            row: row.clone(),
        };
        let query = [("namespaceId", namespace), ("hasIpCount", "false")];
        self.pages(route, &query, PAGE, listed).await
    }

    /// Its settings and persistent instances. Nothing, if clients make all of it by registering.
    pub async fn service(&self, service: &ListedService, earlier: &Earlier) -> Result<Haul> {
        let [namespace, group, bare] = service.path.each_ref().map(String::as_str);
        let grouped = format!("{group}@@{bare}");
        let (detail_route, instance_route, spelled) = match self.dialect {
            Dialect::V1 => ("/v1/ns/catalog/service", "/v1/ns/catalog/instances", &*grouped),
            Dialect::V3 => ("/v3/admin/ns/service", "/v3/admin/ns/instance/list", bare),
            Dialect::RnacosOpen => ("/v1/ns/service", "/v1/ns/catalog/instances", &*grouped),
            Dialect::RnacosConsole => ("", "/instance/list", bare),
        };
        let key = [("namespaceId", namespace), ("groupName", group), ("serviceName", spelled)];
        let detail = match self.dialect {
            Dialect::RnacosConsole => service.row.clone(),
            _ => self.link.find(detail_route, &key).await?,
        };
        let mut haul = Haul::default();
        if detail.is_null() {
            return Ok(haul);
        }
        let clusters = clusters(&detail);
        // r-nacos lists all of a service's instances, whichever cluster is asked for.
        let asked = match self.dialect {
            Dialect::V1 | Dialect::V3 => clusters.keys().copied().collect(),
            Dialect::RnacosOpen | Dialect::RnacosConsole => vec![""],
        };
        let mut instances = Vec::new();
        for cluster in asked {
            let query = [&key[..], &[("clusterName", cluster)]].concat();
            match self.pages(instance_route, &query, PAGE, instance).await {
                // Its last instance has left meanwhile.
                Err(failure) if failure.is_absent() => {}
                found => instances.extend(found?),
            }
        }
        let settings = settings(detail.get("service").unwrap_or(&detail), &clusters);
        let is_wanted = settings != Service::default()
            || instances.is_empty()
            || instances.iter().any(|instance| !instance.ephemeral)
            || earlier.cursors.contains_key(&(Kind::Service, service.path.to_vec()));
        if is_wanted {
            haul.add(service.name(), Body::Service(settings));
        }
        for instance in instances {
            let port = instance.port.to_string();
            let name = name(Kind::Instance, [namespace, group, bare, &instance.ip, &port]);
            if !instance.ephemeral {
                haul.add(name, Body::Instance(instance));
            } else if instance.enabled == Some(false) {
                let remark =
                    "it is ephemeral and offline, and may be online once it registers here";
                haul.remarks.push((name, remark.to_owned()));
            }
        }
        Ok(haul)
    }
}

fn clusters(detail: &Value) -> BTreeMap<&str, &Value> {
    let listed = detail["clusters"].as_array().into_iter().flatten();
    let mapped = detail["clusterMap"].as_object().into_iter().flat_map(|map| map.values());
    listed.chain(mapped).map(|it| (it.text(&["clusterName", "name"]), it)).collect()
}

fn settings(service: &Value, clusters: &BTreeMap<&str, &Value>) -> Service {
    let usual = check(&json!({}));
    let checks = clusters.iter().map(|(name, cluster)| ((*name).to_owned(), check(cluster)));
    Service {
        // Nacos shows 0 for a threshold that nobody has set.
        protect_threshold: service["protectThreshold"]
            .as_f64()
            .filter(|it| *it != 0.0)
            .map(|it| it as f32),
        metadata: service.metadata(),
        selector: service["selector"].text(&["expression"]).to_owned(),
        clusters: checks.filter(|(_, check)| *check != usual).collect(),
        checks_paused: service["healthCheckEnabled"] == false,
    }
}

fn check(cluster: &Value) -> Check {
    let checker = &cluster["healthChecker"];
    let has_own_port = cluster.field(&["useIPPort4Check", "useInstancePortForCheck"]) == false;
    // Nacos 1 also has the second of these, which it never sets.
    let port = cluster
        .number(&["defCkport", "defaultCheckPort", "healthyCheckPort"])
        .filter(|_| has_own_port);
    Check {
        r#type: checker["type"].as_str().unwrap_or("TCP").to_ascii_uppercase(),
        port: port.map(small),
        path: checker.text(&["path"]).to_owned(),
        headers: checker.text(&["headers"]).to_owned(),
        expected_status: checker.number(&["expectedResponseCode"]).map_or(200, small),
        metadata: cluster.metadata(),
    }
}

fn instance(row: &Value) -> Instance {
    Instance {
        ip: row.text(&["ip"]).to_owned(),
        port: row.number(&["port"]).map_or(u32::MAX, small),
        cluster: row.text(&["clusterName"]).to_owned(),
        weight: row["weight"].as_f64(),
        healthy: row["healthy"].as_bool(),
        enabled: row["enabled"].as_bool(),
        metadata: row.metadata(),
        ephemeral: row["ephemeral"] != false,
        check_failure: None,
    }
}

/// A number that is too large stays so, and the server refuses it.
fn small(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
