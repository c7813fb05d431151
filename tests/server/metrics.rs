//! What Prometheus reads.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::http::Request;
use crate::support::raw::{Raw, at};
use crate::support::{Server, eventually};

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
    let gauges =
        [monitor("core", "longConnection"), r#"nacos_config_subscriber{version="v2"}"#.to_owned()];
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
