//! What Prometheus reads.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::http::Request;
use crate::support::raw::{Raw, at};
use crate::support::{Cluster, Server, eventually};

/// Each series, spelled as it is exported, with its value.
async fn scrape(server: &Server) -> BTreeMap<String, f64> {
    let reply = Request::new("GET", "/actuator/prometheus").send(server).await;
    assert_eq!(reply.status, 200, "{reply:?}");
    let samples = reply.text().lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

async fn reaches(server: &Server, series: &str, value: f64) {
    eventually(&format!("{series} = {value}"), async || {
        (scrape(server).await.get(series) == Some(&value)).then_some(())
    })
    .await;
}

fn monitor(module: &str, name: &str) -> String {
    format!(r#"nacos_monitor{{module="{module}",name="{name}"}}"#)
}

#[tokio::test]
async fn requests_are_counted_under_labels_that_no_client_chooses() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    client.publish("secret-a", "1").await;
    client.publish("secret-b", "2").await;
    client.get("secret-a").await;
    client.call("ConfigPublishRequest", json!({ "dataId": "secret-c", "group": "G" })).await;
    client.call("secret-type", json!({})).await;
    Request::new("GET", "/secret-path").send(&server).await;
    Request::new("secret-method", "/actuator/prometheus").send(&server).await;
    scrape(&server).await;

    let series = scrape(&server).await;
    for (name, value) in [
        (r#"grpc_server_requests_seconds_count{requestClass="ConfigPublishRequest"}"#, 3.0),
        (r#"http_server_requests_seconds_count{method="GET",uri="/actuator/prometheus"}"#, 1.0),
        (r#"nacre_requests_refused_total{cause="invalid"}"#, 1.0),
        (&monitor("config", "configCount"), 2.0),
        (&monitor("config", "publish"), 2.0),
        (&monitor("config", "getConfig"), 1.0),
        (&monitor("naming", "leaderStatus"), 1.0),
    ] {
        assert_eq!(series.get(name), Some(&value), "{name} in {series:#?}");
    }
    assert!(series["nacre_store_sync_seconds_count"] >= 2.0);
    assert!(series[r#"nacre_store_disk_bytes{part="log"}"#] > 0.0);
    assert!(series["nacre_store_free_bytes"] > series["nacre_store_reserve_bytes"]);
    assert!(series["process_resident_memory_bytes"] > 1e6);
    assert_eq!(series.keys().find(|name| name.contains("secret")), None);
}

#[tokio::test]
async fn gauges_follow_a_client_and_fall_when_it_leaves() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    client.register("cart", at(80)).await;
    client.subscribe("cart").await;
    client.pushed_ports(&[80]).await;
    let contexts = json!([{ "dataId": "app.yml", "group": "G" }]);
    client.ok("ConfigBatchListenRequest", json!({ "configListenContexts": contexts })).await;

    reaches(&server, r#"nacre_push_seconds_count{kind="service"}"#, 1.0).await;
    let gauges = [
        monitor("core", "longConnection"),
        monitor("naming", "ipCount"),
        monitor("naming", "subscriberCount"),
        r#"nacos_config_subscriber{version="v2"}"#.to_owned(),
    ];
    for gauge in &gauges {
        reaches(&server, gauge, 1.0).await;
    }
    drop(client);
    for gauge in &gauges {
        reaches(&server, gauge, 0.0).await;
    }
    // The scraper's own.
    reaches(&server, "nacre_connections", 1.0).await;
}

#[tokio::test]
async fn a_long_poll_counts_while_it_waits() {
    let server = Server::start().await;
    let poll = Request::new("POST", "/v1/cs/configs/listener")
        .header("long-pulling-timeout", "600000")
        .form(&[("Listening-Configs", "app.yml\x02G\x02\x01")]);
    let poll = tokio::spawn(poll.try_send(server.address));
    reaches(&server, &monitor("config", "longPolling"), 1.0).await;
    poll.abort();
    reaches(&server, &monitor("config", "longPolling"), 0.0).await;
}

#[tokio::test]
async fn a_push_that_nobody_acks_counts_as_failed() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    client.subscribe("cart").await;
    let failed = r#"nacre_pushes_failed_total{kind="service"}"#;
    eventually(failed, async || (scrape(&server).await[failed] > 0.0).then_some(())).await;
}

#[tokio::test]
async fn probes_are_counted_by_result() {
    let server = Server::start().await;
    let (ip, port) = (server.address.ip().to_string(), server.address.port().to_string());
    let itself = [("serviceName", "db"), ("ip", &ip), ("port", &port), ("ephemeral", "false")];
    Request::new("POST", "/v1/ns/instance").form(&itself).send(&server).await;
    let passed = r#"nacre_health_checks_total{kind="tcp",result="passed"}"#;
    eventually(passed, async || (scrape(&server).await[passed] > 0.0).then_some(())).await;
    let series = scrape(&server).await;
    assert_eq!((series["nacre_services"], series["nacre_instances"]), (1.0, 1.0));
}

#[tokio::test]
async fn a_node_reports_its_lost_peers_and_leader() {
    let mut cluster = Cluster::start(3).await;
    reaches(&cluster[0], r#"nacre_peers{state="up"}"#, 2.0).await;
    reaches(&cluster[0], "nacre_raft_has_leader", 1.0).await;
    cluster.kill(1);
    cluster.kill(2);
    reaches(&cluster[0], r#"nacre_peers{state="down"}"#, 2.0).await;
    reaches(&cluster[0], "nacre_raft_has_leader", 0.0).await;
}

#[tokio::test]
async fn with_authentication_on_a_scraper_needs_a_user_but_no_grant() {
    let password = "a long test password";
    let server =
        Server::start_with(&[("NACRE_AUTH", "on"), ("NACRE_ADMIN_PASSWORD", password)]).await;
    let basic = |user| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    let get = || Request::new("GET", "/actuator/prometheus");
    assert_eq!(get().send(&server).await.status, 403);

    let add_user = Request::new("POST", "/v1/auth/users").header("authorization", &basic("nacos"));
    add_user.form(&[("username", "prometheus"), ("password", password)]).send(&server).await;
    let reply = get().header("authorization", &basic("prometheus")).send(&server).await;
    assert!(reply.text().contains("nacre_build_info"), "{reply:?}");
}

/// Every series' name has an underscore, and is followed by no bracket, as a function's is.
fn series_in(query: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '(');
    let words = query.split_inclusive('(').flat_map(|part| part.split(move |c| !is_word(c)));
    words.filter(|word| word.contains('_') && !word.contains(['$', '('])).collect()
}

#[tokio::test]
async fn the_dashboard_and_the_alerts_name_only_series_that_are_exported() {
    let server = Server::start().await;
    Raw::connect(&server).await.publish("app.yml", "1").await;
    scrape(&server).await;
    let exported = scrape(&server).await;

    let dashboard: Value = serde_json::from_str(include_str!("../../conf/grafana.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let charts =
        panels.filter_map(|panel| panel["targets"].as_array()).flatten().map(|it| &it["expr"]);
    let menus = dashboard["templating"]["list"].as_array().unwrap().iter().map(|it| &it["query"]);
    let alerts = include_str!("../../conf/alerts.yml").lines();
    let queries = (charts.chain(menus).map(|query| query.as_str().unwrap()))
        .chain(alerts.filter_map(|line| line.trim().strip_prefix("expr:")));

    let named: Vec<_> = queries.flat_map(series_in).collect();
    assert!(
        named.contains(&"nacre_push_seconds_bucket") && named.contains(&"nacre_connections_limit")
    );
    for name in named {
        assert!(
            exported.keys().any(|it| it.split('{').next() == Some(name)),
            "{name} is not exported"
        );
    }
}
