//! Registration, beats and the list, in v1.

use serde_json::json;

use super::{assert_has, at, json, list, ok, refused, register, with};
use crate::support::Server;
use crate::support::http::Request;
use crate::support::raw::{self, Raw, ports};

#[tokio::test]
async fn an_instance_is_listed_with_the_fields_of_every_client() {
    let server = Server::start().await;
    let form = [("metadata", r#"{"zone":"东 \"1\"","n":1}"#), ("weight", "2.5"), ("port", "9")];
    let path = "/v1/ns/instance?serviceName=cart&groupName=G&namespaceId=dev&ip=::1&port=80&cluster=east&enable=True";
    assert_eq!(Request::new("POST", path).form(&form).send(&server).await.text(), "ok");

    let cart = "serviceName=G@@cart&groupName=other&namespaceId=dev";
    let host = json!({
        "instanceId": "::1#80#east#G@@cart", "ip": "::1", "port": 80, "weight": 2.5, "healthy": true,
        "valid": true, "enabled": true, "ephemeral": true, "clusterName": "east",
        "serviceName": "G@@cart", "metadata": { "zone": "东 \"1\"", "n": "1" },
    });
    let listed =
        json(&server, &format!("GET /v1/ns/instance/list?{cart}&clusters=west,east")).await;
    assert_has(
        &listed,
        json!({ "name": "G@@cart", "dom": "G@@cart", "clusters": "west,east", "cacheMillis": 3000, "hosts": [host] }),
    );
    assert_has(&listed["hosts"][0], json!({ "instanceHeartBeatInterval": 5000, "marked": false }));
    let detail = json(&server, &format!("GET /v1/ns/instance?{cart}&ip=::1&port=80")).await;
    assert_has(&detail, host);
    assert_eq!(detail["service"], "G@@cart");

    // Python deregisters without the cluster that it registered in.
    for _ in 0..2 {
        ok(&server, &format!("DELETE /v1/ns/instance?{cart}&ip=::1&port=80")).await;
    }
    assert_eq!(
        json(&server, &format!("GET /v1/ns/instance/list?{cart}")).await["hosts"],
        json!([])
    );
    refused(&server, &format!("GET /v1/ns/instance?{cart}&ip=::1&port=80"), 404, "[::1]:80").await;
}

#[tokio::test]
async fn the_list_is_filtered_by_cluster_health_and_enabled() {
    let server = Server::start().await;
    for (port, more) in [(1, "clusterName=a"), (2, "healthy=false"), (3, "enabled=false"), (4, "")]
    {
        register(&server, port, more).await;
    }
    assert_eq!(ports(&list(&server, "").await), [1, 2, 4]);
    assert_eq!(ports(&list(&server, "healthyOnly=True").await), [1, 4]);
    assert_eq!(ports(&list(&server, "clusters=DEFAULT").await), [2, 4]);
}

#[tokio::test]
async fn a_light_beat_needs_an_instance_and_a_full_one_makes_it() {
    let server = Server::start().await;
    let light = format!("PUT /v1/ns/instance/beat?{}", at(1));
    let answer = |interval, code| json!({ "clientBeatInterval": interval, "code": code, "lightBeatEnabled": true });
    assert_eq!(json(&server, &light).await, answer(5000, 20404));

    // As Go sends it: unescaped, and with no address outside the beat.
    let beat = |weight| {
        let metadata = json!({ "preserved.heart.beat.interval": "2000", "q": "a=100%" });
        let beat = json!({ "ip": "127.0.0.1", "port": 1, "cluster": "c", "weight": weight, "metadata": metadata, "stopped": false });
        Request::new("PUT", "/v1/ns/instance/beat")
            .body("application/x-www-form-urlencoded", format!("serviceName=s&beat={beat}"))
    };
    for weight in [3, 4] {
        assert_eq!(beat(weight).send(&server).await.json(), answer(2000, 10200));
    }
    assert_eq!(json(&server, &light).await, answer(2000, 10200));
    let host = json!({ "weight": 3.0, "clusterName": "c", "instanceHeartBeatInterval": 2000, "metadata": { "q": "a=100%" } });
    assert_has(&list(&server, "").await, json!({ "hosts": [host] }));
}

#[tokio::test]
async fn http_and_grpc_share_one_registry() {
    let server = Server::start().await;
    let mut sdk = Raw::connect(&server).await;
    sdk.subscribe("s").await;
    register(&server, 1, "").await;
    sdk.pushed_ports(&[1]).await;
    sdk.register("s", raw::at(2)).await;
    assert_eq!(ports(&list(&server, "").await), [1, 2]);
    ok(&server, &format!("DELETE /v1/ns/instance?{}", at(1))).await;
    sdk.pushed_ports(&[2]).await;
}

#[tokio::test]
async fn bad_input_names_the_parameter_and_changes_nothing() {
    let server = Server::start().await;
    register(&server, 1, "").await;
    let before = list(&server, "").await["hosts"].take();
    let (post, put) =
        (format!("POST /v1/ns/instance?{}", at(2)), format!("PUT /v1/ns/instance?{}", at(1)));
    let batch = "PUT /v1/ns/instance/metadata/batch?serviceName=s";
    let cluster = "PUT /v1/ns/cluster?serviceName=s&clusterName=c";
    let http = |field: &str, value: &str| {
        with(cluster, "healthChecker", json!({ "type": "HTTP", field: value }))
    };
    for (line, parameter) in [
        ("POST /v1/ns/instance?ip=127.0.0.1&port=2".to_owned(), "serviceName"),
        ("POST /v1/ns/instance?serviceName=G@@&ip=127.0.0.1&port=2".to_owned(), "serviceName"),
        ("POST /v1/ns/instance?serviceName=s&port=2".to_owned(), "ip"),
        ("POST /v1/ns/instance?serviceName=s&ip=127.0.0.1&port=65536".to_owned(), "port"),
        ("PUT /v1/ns/instance/beat?serviceName=s&ip=127.0.0.1".to_owned(), "port"),
        (with("PUT /v1/ns/instance/beat?serviceName=s", "beat", "{"), "beat"),
        (format!("{post}&weight=10001"), "weight"),
        (format!("{post}&weight=NaN"), "weight"),
        (format!("{put}&weight=-1"), "weight"),
        (format!("{put}&enabled=perhaps"), "enabled"),
        (format!("{post}&ephemeral=false"), "ephemeral"),
        (format!("{post}&clusterName=a%2Fb"), "clusterName"),
        (format!("{post}&metadata=novalue"), "metadata"),
        (format!("{post}&metadata=%ff"), "metadata"),
        (with(&put, "metadata", r#"{"a":{}}"#), "metadata"),
        ("GET /v1/ns/instance/list?serviceName=s&udpPort=70000".to_owned(), "udpPort"),
        ("GET /v1/ns/service/list?pageNo=x".to_owned(), "pageNo"),
        (batch.to_owned(), "metadata"),
        (format!("{batch}&metadata=a=b&instances=oops"), "instances"),
        (format!("{batch}&metadata=a=b&consistencyType=x"), "consistencyType"),
        ("PUT /v1/ns/service?serviceName=s&protectThreshold=1.5".to_owned(), "protectThreshold"),
        (with("PUT /v1/ns/service?serviceName=s", "selector", r#"{"type":"x"}"#), "selector"),
        (
            with(
                "PUT /v1/ns/service?serviceName=s",
                "selector",
                r#"{"type":"label","expression":"a=b"}"#,
            ),
            "selector",
        ),
        (with(cluster, "healthChecker", r#"{"type":"PING"}"#), "healthChecker"),
        (format!("{}&checkPort=-1", http("path", "/")), "checkPort"),
        (http("path", "/a b\r\n"), "healthChecker.path"),
        (http("headers", "A:1\r\nB:2"), "healthChecker.headers"),
        (http("expectedResponseCode", "70000"), "healthChecker.expectedResponseCode"),
        (format!("PUT /v1/ns/health/instance?{}", at(1)), "healthy"),
        ("PUT /v1/ns/operator/switches?entry=distro&value=false".to_owned(), "entry"),
        ("PUT /v1/ns/operator/switches?entry=pushCacheMillis&value=0".to_owned(), "value"),
    ] {
        refused(&server, &line, 400, &format!("'{parameter}'")).await;
    }
    assert_eq!(list(&server, "").await["hosts"], before);
    let service = json(&server, "GET /v1/ns/service?serviceName=s").await;
    assert_has(&service, json!({ "protectThreshold": 0.0, "clusters": [{ "name": "DEFAULT" }] }));
}
