//! Rights that end while a client is connected or waiting.

use super::*;
use crate::support::eventually;
use crate::support::raw::at;

#[tokio::test]
async fn a_token_stops_on_an_open_connection() {
    let server = start().await;
    let admin = User::admin(&server).await;
    for (name, method) in [("changed", "PUT"), ("removed", "DELETE")] {
        let client = admin.add(name, &[("*", "rw")]).await.connect().await;
        client.publish("a", "text").await;
        admin.ok(method, USERS, &[("username", name), ("newPassword", "new")]).await;
        let reply = client.call("ConfigQueryRequest", json!({ "dataId": "a", "group": "G" })).await;
        assert_eq!((&*reply.kind, &reply.json["errorCode"]), ("ConfigQueryResponse", &json!(403)));
    }
}

#[tokio::test]
async fn a_batch_of_listeners_keeps_only_what_may_be_read() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let app = admin.add("app", &[(":G:config/mine", "r")]).await;
    admin.publish("theirs", "text").await;
    admin.publish("mine", "text").await;
    let client = app.connect().await;
    let reply = client.ok("ConfigBatchListenRequest", listen(&["theirs", "mine"])).await;
    assert_eq!(reply["changedConfigs"], json!([{ "dataId": "mine", "group": "G", "tenant": "" }]));
    let reply = client.call("ConfigBatchListenRequest", listen(&["theirs"])).await;
    assert_eq!(reply.json["errorCode"], 403);

    let reply = app.send(poll("theirs\x02G\x02\x01mine\x02G\x02\x01")).await;
    assert_eq!(reply.text(), "mine%02G%01\n");
    assert_refused(&app.send(poll("theirs\x02G\x02\x01")).await, 403, "theirs");
}

#[tokio::test]
async fn pushes_stop_with_the_right_and_catch_up_when_it_returns() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let grants = [(":*:*/secret", "r"), (":G:config/marker", "r")];
    let mut client = admin.add("app", &grants).await.connect().await;
    client.ok("ConfigBatchListenRequest", listen(&["secret", "marker"])).await;
    client.subscribe("secret").await;
    client.pushed_ports(&[]).await;

    admin.permission("DELETE", "app", ":*:*/secret", "r").await;
    let writer = admin.connect().await;
    writer.register("secret", at(80)).await;
    writer.publish("secret", "text").await;
    writer.publish("marker", "text").await;
    // Pushes leave in order, so the others would have come first.
    assert_eq!(client.next_push().await.json["dataId"], "marker");

    admin.permission("POST", "app", ":*:naming/secret", "r").await;
    loop {
        let push = client.next_push().await;
        client.ack(&push);
        if push.json["dataId"] != "marker" {
            break assert_eq!(push.json["serviceInfo"]["hosts"][0]["port"], 80, "{push:?}");
        }
    }
}

#[tokio::test]
async fn pushes_stop_with_the_password() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let mut client = admin.add("app", &[("*", "r")]).await.connect().await;
    client.ok("ConfigBatchListenRequest", listen(&["secret"])).await;
    let mut other = client.twin();
    other.headers = vec![("accessToken", admin.add("other", &[(":G:*/marker", "r")]).await.token)];
    other.ok("ConfigBatchListenRequest", listen(&["marker"])).await;

    admin.ok("PUT", USERS, &[("username", "app"), ("newPassword", "new")]).await;
    admin.publish("secret", "text").await;
    admin.publish("marker", "text").await;
    assert_eq!(client.next_push().await.json["dataId"], "marker");
}

#[tokio::test]
async fn a_waiting_poll_is_refused_at_once() {
    let server = start().await;
    let admin = User::admin(&server).await;
    let app = admin.add("app", &[("*", "r")]).await;
    let remove = async {
        eventually("the poll to wait", async || {
            let reply = admin.ok("GET", "/actuator/prometheus", &[]).await;
            reply.text().contains(r#"nacos_config_subscriber{version="v1"} 1"#).then_some(())
        })
        .await;
        admin.ok("DELETE", USERS, &[("username", "app")]).await
    };
    let (reply, _) = tokio::join!(app.send(poll("a\x02G\x02\x01")), remove);
    assert_refused(&reply, 403, "authorization failed!");
}

/// It asks to be held for longer than a test waits.
fn poll(records: &str) -> Request {
    Request::new("POST", "/v1/cs/configs/listener")
        .header("long-pulling-timeout", "300000")
        .form(&[("Listening-Configs", records)])
}
