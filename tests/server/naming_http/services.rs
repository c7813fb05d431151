//! Services, what operators set on them, and the catalog.

use serde_json::json;

use super::{assert_has, at, json, list, ok, refused, register, with};
use crate::support::Server;
use crate::support::raw::{Raw, ports};

#[tokio::test]
async fn a_service_is_made_changed_kept_and_deleted() {
    let mut server = Server::start().await;
    let service = |method: &str| format!("{method} /v1/ns/service?serviceName=s");
    for method in ["GET", "PUT", "DELETE"] {
        refused(&server, &service(method), 400, "does not exist").await;
    }
    ok(&server, &format!("{}&metadata=a=1", service("POST"))).await;
    refused(&server, &service("POST"), 400, "already exists").await;
    let cluster = "PUT /v1/ns/cluster?serviceName=s&clusterName=db&checkPort=9&useInstancePort4Check=false&metadata=c=1";
    ok(&server, &with(cluster, "healthChecker", json!({ "type": "MYSQL", "pwd": "secret" }))).await;
    ok(&server, &format!("{}&protectThreshold=0.3&metadata=b=2", service("PUT"))).await;

    server.restart().await;
    let made = json(&server, &service("GET")).await;
    assert_has(
        &made,
        json!({
            "namespaceId": "public", "groupName": "DEFAULT_GROUP", "name": "s", "protectThreshold": 0.3,
            "metadata": { "a": null, "b": "2" }, "selector": { "type": "none" },
            "clusters": [{ "name": "db", "healthChecker": { "type": "MYSQL", "pwd": null }, "metadata": { "c": "1" } }],
        }),
    );
    assert_has(
        &json(&server, "GET /v1/ns/catalog/service?serviceName=s").await,
        json!({ "service": { "name": "s" }, "clusters": [{ "defaultCheckPort": 9, "useIPPort4Check": false }] }),
    );

    register(&server, 1, "").await;
    refused(&server, &service("DELETE"), 400, "not empty").await;
    ok(&server, &format!("DELETE /v1/ns/instance?{}", at(1))).await;
    ok(&server, &service("DELETE")).await;
    for _ in 0..2 {
        assert_eq!(
            json(&server, "GET /v1/ns/service/list").await,
            json!({ "count": 0, "doms": [] })
        );
        server.kill();
        // The note may be a few milliseconds behind at a kill, and would bring the instance back for a while.
        std::fs::write(server.data_dir().join("instances.note"), "").unwrap();
        server.restart().await;
    }
}

#[tokio::test]
async fn the_threshold_offers_every_instance_and_the_catalog_tells_the_truth() {
    let server = Server::start().await;
    let mut sdk = Raw::connect(&server).await;
    for (port, more) in [(1, ""), (2, "healthy=false"), (3, "enabled=false")] {
        register(&server, port, more).await;
    }
    ok(&server, "PUT /v1/ns/service?serviceName=s&protectThreshold=0.4").await;
    assert_eq!(ports(&list(&server, "healthyOnly=true").await), [1]);
    sdk.subscribe("s").await;
    sdk.pushed_ports(&[1, 2]).await;

    ok(&server, "PUT /v1/ns/service?serviceName=s&protectThreshold=0.5").await;
    let protected = json!({ "reachProtectionThreshold": true, "hosts": [{ "healthy": true }, { "healthy": true }] });
    assert_has(&list(&server, "healthyOnly=true").await, protected.clone());
    assert_has(&sdk.pushed_ports(&[1, 2]).await, protected);

    let row = json!({ "name": "s", "clusterCount": 1, "ipCount": 3, "healthyInstanceCount": 2, "triggerFlag": "true" });
    assert_has(
        &json(&server, "GET /v1/ns/catalog/services").await,
        json!({ "count": 1, "serviceList": [row] }),
    );
    let instances = "GET /v1/ns/catalog/instances?serviceName=s&pageSize=2";
    assert_has(
        &json(&server, instances).await,
        json!({ "count": 3, "list": [{ "port": 1 }, { "healthy": false }] }),
    );
    assert_has(
        &json(&server, &format!("{instances}&pageNo=2")).await,
        json!({ "list": [{ "enabled": false }] }),
    );
    refused(&server, &format!("{instances}&clusterName=x"), 404, "cluster x").await;
    let statuses =
        json(&server, "GET /v1/ns/instance/statuses?key=public%23%23DEFAULT_GROUP@@s").await;
    assert_eq!(
        statuses["ips"],
        json!(["127.0.0.1:1_true", "127.0.0.1:2_false", "127.0.0.1:3_true"])
    );
}

#[tokio::test]
async fn a_label_selector_offers_the_providers_that_match_the_consumer() {
    let server = Server::start().await;
    let provider =
        |port, site| json!({ "ip": "127.9.9.9", "port": port, "metadata": { "site": site } });
    let instances = [provider(1, "east"), provider(2, "west")];
    let mut sdk = Raw::connect(&server).await;
    let batch =
        json!({ "serviceName": "s", "type": "batchRegisterInstance", "instances": instances });
    sdk.ok("BatchInstanceRequest", batch).await;
    let selector =
        json!({ "type": "label", "expression": "CONSUMER.label.zone = PROVIDER.label.site" });
    ok(&server, &with("PUT /v1/ns/service?serviceName=s", "selector", &selector)).await;
    assert_eq!(json(&server, "GET /v1/ns/service?serviceName=s").await["selector"], selector);

    let consumer = "POST /v1/ns/instance?serviceName=shop&ip=127.0.0.1&port=1";
    for (more, wanted) in [
        ("metadata=zone=east&namespaceId=other", vec![1, 2]),
        ("metadata=zone=north", vec![1, 2]),
        ("metadata=zone=west", vec![2]),
    ] {
        ok(&server, &format!("{consumer}&{more}")).await;
        assert_eq!(ports(&list(&server, "").await), wanted, "{more}");
    }
    assert_eq!(ports(&sdk.subscribe("s").await), [2]);
    sdk.pushed_ports(&[2]).await;
    ok(&server, "PUT /v1/ns/instance?serviceName=s&ip=127.9.9.9&port=2&enabled=false").await;
    sdk.pushed_ports(&[1]).await;
}

#[tokio::test]
async fn services_are_paged_and_searched_in_order() {
    let server = Server::start().await;
    for name in ["G@@cart", "b", "a"] {
        ok(&server, &format!("POST /v1/ns/service?serviceName={name}")).await;
    }
    register(&server, 1, "").await;
    for (query, count, names) in [
        ("pageNo=1&pageSize=2147483647", 3, vec!["a", "b", "s"]),
        ("pageNo=2&pageSize=2", 3, vec!["s"]),
        ("pageNo=3&pageSize=2", 3, vec![]),
        ("groupName=*", 4, vec!["a", "b", "s", "cart"]),
        ("namespaceId=dev", 0, vec![]),
    ] {
        let page = json(&server, &format!("GET /v1/ns/service/list?{query}")).await;
        assert_eq!(page, json!({ "count": count, "doms": names }), "{query}");
    }
    for (query, name) in [
        ("serviceNameParam=AR", "cart"),
        ("serviceNameParam=c*t", "cart"),
        ("groupNameParam=FAULT&hasIpCount=true", "s"),
    ] {
        let found = json(&server, &format!("GET /v1/ns/catalog/services?{query}")).await;
        assert_has(&found, json!({ "count": 1, "serviceList": [{ "name": name }] }));
    }
    let whole =
        json(&server, "GET /v1/ns/catalog/services?withInstances=true&hasIpCount=true").await;
    let map = json!({ "DEFAULT": { "hosts": [{ "port": 1, "valid": true }] } });
    assert_has(&whole, json!([{ "serviceName": "s", "clusterMap": map }]));
}

#[tokio::test]
async fn switches_are_kept_and_take_effect() {
    let mut server = Server::start().await;
    for setting in [
        "defaultCacheMillis&value=2000",
        "lightBeatEnabled&value=false",
        "defaultInstanceEphemeral&value=false",
        "check&value=false",
    ] {
        ok(&server, &format!("PUT /v1/ns/operator/switches?entry={setting}")).await;
    }
    server.restart().await;
    let switches = json(&server, "GET /v1/ns/ops/switches").await;
    assert_has(
        &switches,
        json!({ "healthCheckEnabled": false, "pushEnabled": true, "checkTimes": 3 }),
    );
    register(&server, 1, "").await;
    assert_has(
        &list(&server, "").await,
        json!({ "cacheMillis": 2000, "hosts": [{ "ephemeral": false }] }),
    );
    let beat = json(&server, &format!("PUT /v1/ns/instance/beat?{}", at(1))).await;
    assert_eq!(beat["lightBeatEnabled"], false);

    assert_eq!(json(&server, "GET /v1/ns/operator/metrics").await, json!({ "status": "UP" }));
    let counts = json!({ "serviceCount": 1, "instanceCount": 1, "persistentIpPortClientCount": 1 });
    assert_has(&json(&server, "GET /v1/ns/operator/metrics?onlyStatus=false").await, counts);
    assert_eq!(
        json(&server, "GET /v1/ns/health/checkers").await["HTTP"]["expectedResponseCode"],
        200
    );
    assert_eq!(
        json(&server, "GET /v1/ns/service/selector/types").await["data"],
        json!(["none", "label"])
    );
}

#[tokio::test]
async fn prometheus_discovers_instances_with_legal_labels() {
    let server = Server::start().await;
    let metadata = json!({ "zone.id": "a", "1st/区": "b", "": "c" });
    let post = "POST /v1/ns/instance?serviceName=a/b&namespaceId=dev&ip=::1&port=80&healthy=false";
    ok(&server, &with(post, "metadata", metadata)).await;
    register(&server, 1, "").await;

    let labels = json!({ "__meta_clusterName": "DEFAULT", "__meta_healthy": "false", "zone_id": "a", "_1st__": "b", "_": "c" });
    let dev = json!({ "targets": ["[::1]:80"], "labels": labels });
    for (path, wanted) in [
        ("", json!([dev, { "targets": ["127.0.0.1:1"] }])),
        ("/namespaceId/dev", json!([dev])),
        ("/namespaceId/dev/service/a%2Fb", json!([dev])),
        ("/namespaceId/dev/service/a", json!([])),
    ] {
        assert_has(&json(&server, &format!("GET /prometheus{path}")).await, wanted);
    }
}
