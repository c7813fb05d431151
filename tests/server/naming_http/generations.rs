//! The v2 open API, and the v3 client and admin APIs.

use serde_json::json;

use super::{assert_has, at, data, json, ok, register, send, with};
use crate::support::Server;
use crate::support::raw::{self, Raw, ports};

const BOTH: [&str; 2] = ["/v2/ns", "/v3/admin/ns"];

#[tokio::test]
async fn v2_and_v3_manage_services_and_instances() {
    let server = Server::start().await;
    for api in BOTH {
        let call =
            async |method: &str, rest: &str| data(&server, &format!("{method} {api}{rest}")).await;
        let instance = format!("/instance?{}&ephemeral=false", at(1));
        assert_eq!(call("POST", "/service?serviceName=s&healthCheckEnabled=false").await, "ok");
        call("PUT", "/service?serviceName=s&metadata=a=1").await;
        call("POST", &instance).await;
        call("PUT", &format!("{instance}&weight=2")).await;
        call("PUT", &format!("/health/instance?{}&healthy=false", at(1))).await;
        call("PUT", "/instance/metadata/batch?serviceName=s&metadata=b=2,c=3").await;
        let updated = call("DELETE", "/instance/metadata/batch?serviceName=s&metadata=c=").await;
        assert_eq!(updated["updated"], json!(["127.0.0.1:1:unknown:DEFAULT:persist"]));
        let host = json!({ "serviceName": "DEFAULT_GROUP@@s", "weight": 2.0, "healthy": false, "metadata": { "b": "2", "c": null } });
        assert_has(&call("GET", &instance).await, host);
        let map = json!({ "DEFAULT": { "healthChecker": { "type": "TCP" }, "useInstancePortForCheck": true } });
        let service = json!({ "serviceName": "s", "metadata": { "a": "1" }, "ephemeral": false, "clusterMap": map });
        assert_has(&call("GET", "/service?serviceName=s").await, service);

        for (method, rest, status, code) in [
            ("POST", "/service?serviceName=s", 400, 21007),
            ("DELETE", "/service?serviceName=s", 400, 21009),
            ("GET", "/service?serviceName=x", 404, 21008),
            ("PUT", "/instance?serviceName=s&ip=127.0.0.1&port=2", 404, 21003),
            ("POST", "/instance?serviceName=s", 400, 10000),
            ("POST", "/instance?serviceName=s&ip=127.0.0.1&port=x", 400, 20002),
            ("GET", "/client?clientId=x", 404, 20004),
        ] {
            let reply = send(&server, &format!("{method} {api}{rest}")).await;
            assert_eq!(
                (reply.status, &reply.json()["code"]),
                (status, &json!(code)),
                "{api}{rest}"
            );
        }
        call("DELETE", &instance).await;
        call("DELETE", "/service?serviceName=s").await;
        call("PUT", "/ops/switches?entry=healthCheckTimes&value=5").await;
        assert_eq!(call("GET", "/ops/switches").await["checkTimes"], 5);
        assert_eq!(call("GET", "/ops/metrics?onlyStatus=false").await["serviceCount"], 0);
    }
}

#[tokio::test]
async fn each_generation_lists_in_its_own_shape() {
    let server = Server::start().await;
    for (port, more) in [(1, ""), (2, "clusterName=a"), (3, "")] {
        register(&server, port, more).await;
    }
    ok(&server, &format!("PATCH /v2/ns/instance?{}&weight=4", at(3))).await;
    data(&server, &format!("PUT /v3/admin/ns/instance/partial?{}&enabled=false", at(3))).await;
    let cluster = "PUT /v3/admin/ns/cluster?serviceName=s&clusterName=b";
    data(&server, &with(cluster, "healthChecker", json!({ "type": "none" }))).await;
    assert_eq!(json(&server, &format!("PUT /v2/ns/instance/beat?{}", at(1))).await["code"], 10200);

    assert_eq!(
        ports(&data(&server, "GET /v2/ns/instance/list?serviceName=s&clusterName=a").await),
        [2]
    );
    let page = |item| json!({ "totalCount": 1, "pageNumber": 1, "pagesAvailable": 1, "pageItems": [item] });
    for (path, wanted) in [
        ("/v2/ns/service/list?", json!({ "count": 1, "services": ["s"] })),
        (
            "/v2/ns/catalog/instances?enabledOnly=true",
            json!({ "count": 2, "instances": [{ "port": 1 }, { "port": 2 }] }),
        ),
        ("/v2/ns/operator/metrics?", json!({ "status": "UP" })),
        ("/v3/client/ns/instance/list?", json!([{ "port": 1 }])),
        (
            "/v3/admin/ns/instance/list?",
            json!([{ "port": 1 }, { "port": 3, "weight": 4.0, "enabled": false }]),
        ),
        (
            "/v3/admin/ns/service/list?",
            page(json!({ "name": "s", "clusterCount": 3, "ipCount": 3 })),
        ),
        (
            "/v3/admin/ns/service/list?withInstances=true",
            page(json!({ "clusterMap": { "a": { "hosts": [{ "port": 2 }] } } })),
        ),
        ("/v3/admin/ns/service/selector/types?", json!(["none", "label"])),
        ("/v3/admin/ns/health/checkers?", json!({ "TCP": { "type": "TCP" } })),
    ] {
        assert_has(&data(&server, &format!("GET {path}&serviceName=s")).await, wanted);
    }
}

#[tokio::test]
async fn a_v3_client_registers_and_beats() {
    let server = Server::start().await;
    let instance = format!("/v3/client/ns/instance?{}", at(1));
    let beat = format!("POST {instance}&heartBeat=true");
    assert_eq!(data(&server, &format!("POST {instance}")).await, "ok");
    assert_eq!(data(&server, &beat).await, "ok");
    assert_eq!(data(&server, &format!("DELETE {instance}")).await, "ok");
    assert_eq!(json(&server, &beat).await["code"], 21003);
}

#[tokio::test]
async fn clients_are_listed_with_what_they_publish_and_subscribe_to() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    sdk.register("s", raw::at(2)).await;
    sdk.subscribe("s").await;
    register(&server, 1, "").await;

    for (api, detail) in BOTH.into_iter().zip(["registeredInstance", "publisherInfo"]) {
        let get = async |rest: &str| data(&server, &format!("GET {api}/client{rest}")).await;
        let publishers = get("/service/publisher/list?serviceName=s").await;
        assert_has(
            &publishers,
            json!([{ "clientId": "127.0.0.1:1#true", "port": 1 }, { "port": 2 }]),
        );
        let id = publishers[1]["clientId"].as_str().unwrap();
        let mut ids = [id, "127.0.0.1:1#true"];
        ids.sort_unstable();
        assert_eq!(get("/list").await, json!(ids));
        assert_has(
            &get("/service/publisher/list?serviceName=s&port=2").await,
            json!([{ "clientId": id }]),
        );
        assert_has(
            &get("/service/subscriber/list?serviceName=s").await,
            json!([{ "clientId": id, "agent": "test" }]),
        );
        assert_has(
            &get(&with("?", "clientId", id)).await,
            json!({ "clientType": "connection", "version": "test" }),
        );
        assert_has(
            &get("/publish/list?clientId=127.0.0.1:1%23true").await,
            json!([{ "serviceName": "s", detail: { "port": 1 } }]),
        );
        let subscribed = get(&with("/subscribe/list?", "clientId", id)).await;
        assert_has(
            &subscribed,
            json!([{ "serviceName": "s", "subscriberInfo": { "agent": "test" } }]),
        );
    }
    let page = data(&server, "GET /v3/admin/ns/service/subscribers?serviceName=s").await;
    assert_has(
        &page,
        json!({ "totalCount": 1, "pageItems": [{ "serviceName": "s", "agent": "test" }] }),
    );
}
