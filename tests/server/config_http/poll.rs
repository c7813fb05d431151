//! The long poll.

use super::*;
use crate::support::raw::Raw;

/// In `records`, `|` ends a field and `;` a record. It asks to be held for longer than a test waits.
pub fn poll(records: &str) -> Request {
    let records = records.replace('|', "\x02").replace(';', "\x01");
    Request::new("POST", "/v1/cs/configs/listener")
        .header("long-pulling-timeout", "300000")
        .form(&[("Listening-Configs", &records)])
}

#[tokio::test]
async fn a_difference_is_answered_at_once_in_the_spelling_of_the_client() {
    let server = Server::start().await;
    publish(&server, "a:1", "a").await;
    publish(&server, "same", "a").await;
    let records = format!(
        "a:1|G|;a:1|G||public;same|G|{MD5_OF_A}|;no name|G|;gone|G|{MD5_OF_A}|dev;new|G|;x"
    );
    let reply = poll(&records).send(&server).await;
    assert_eq!(reply.text(), "a:1%02G%01a:1%02G%02public%01gone%02G%02dev%01\n");
    assert_eq!(poll("same%02G%02%01").send(&server).await.text(), "same%02G%01\n");
}

#[tokio::test]
async fn a_held_poll_hears_of_a_change_made_over_grpc() {
    let server = Server::start().await;
    let sdk = Raw::connect(&server).await;
    let (reply, ()) = tokio::join!(poll("other|G|;a|G|;").send(&server), sdk.publish("a", "a"));
    assert_eq!(reply.text(), "a%02G%01\n");
    let (reply, ()) =
        tokio::join!(poll(&format!("a|G|{MD5_OF_A};")).send(&server), remove(&server, "a"));
    assert_eq!(reply.text(), "a%02G%01\n");
}

#[tokio::test]
async fn without_a_change_the_answer_is_empty() {
    let server = Server::start().await;
    let short = Request::new("POST", "/v1/cs/configs/listener");
    let short = short.form(&[("Listening-Configs", "b\x02G\x02x\x01")]).send(&server).await;
    assert_eq!(short.headers["probe-modify-response-new"], "b%02G%01");
    let at_once = poll("a|G|;").header("long-pulling-timeout-no-hangup", "true");
    let in_time = poll("a|G|;").header("long-pulling-timeout", "1");
    for request in [at_once, in_time] {
        let reply = request.send(&server).await;
        assert_eq!((reply.status, reply.text()), (200, ""));
    }
}

#[tokio::test]
async fn a_bad_poll_is_refused() {
    let server = Server::start_with(&[("NACRE_MAX_PER_CONNECTION", "2")]).await;
    assert_refused(&poll("").send(&server).await, 400, "'Listening-Configs' is required");
    assert_refused(&poll("a|G|||x;").send(&server).await, 400, "more than four fields");
    assert_refused(&poll(&"a|G|;".repeat(10_001)).send(&server).await, 400, "limit of 10000");
    assert_refused(&poll("a|G|;b|G|;c|G|;").send(&server).await, 503, "limit of 2 listeners");
    let soon = poll("a|G|;").header("long-pulling-timeout", "soon");
    assert_refused(&soon.send(&server).await, 400, "'Long-Pulling-Timeout' must be");
}

/// By address, the MD5 that the listeners of a config hold.
pub async fn listeners(server: &Server, data_id: &str) -> Value {
    let reply = call(server, "GET", "/v1/cs/configs/listener", &named(data_id, &[])).await;
    reply.json()["lisentersGroupkeyStatus"].take()
}

pub async fn until_heard(server: &Server, data_id: &str) {
    eventually("a listener", async || {
        (listeners(server, data_id).await != json!({})).then_some(())
    })
    .await;
}

#[tokio::test]
async fn shutdown_answers_the_polls_that_wait() {
    let mut server = Server::start().await;
    let waiting = tokio::spawn(poll("a|G|;").try_send(server.address));
    until_heard(&server, "a").await;
    assert!(server.stop().await.success());
    let reply = waiting.await.unwrap().unwrap();
    assert_eq!((reply.status, reply.text()), (200, ""));
    assert!(!server.log().contains("slow connections"));
}

#[tokio::test]
async fn listeners_of_both_protocols_are_listed_until_they_leave() {
    let server = Server::start().await;
    publish(&server, "a", "a").await;
    let mut sdk = Raw::connect(&server).await;
    let entry = json!({ "dataId": "a", "group": "G", "md5": MD5_OF_A });
    sdk.ok("ConfigBatchListenRequest", json!({ "configListenContexts": [entry] })).await;
    let of_a = data(call(&server, "GET", "/v3/admin/cs/config/listener", &named("a", &[])).await);
    let held: Vec<_> = of_a["listenersStatus"].as_object().unwrap().values().collect();
    assert_eq!((&of_a["queryType"], held), (&json!("config"), vec![&json!(MD5_OF_A)]));
    publish(&server, "a", "b").await;
    assert_eq!(sdk.next_push().await.json["dataId"], "a");

    let waiting = tokio::spawn(poll("c|G||dev;b|G|;").try_send(server.address));
    until_heard(&server, "b").await;
    let ip = listeners(&server, "b").await.as_object().unwrap().keys().next().unwrap().clone();
    let everywhere =
        call(&server, "GET", "/v1/cs/listener", &[("ip", &ip), ("all", "true")]).await.json();
    assert_eq!(
        ["b+G", "c+G+dev"].map(|name| &everywhere["lisentersGroupkeyStatus"][name]),
        ["", ""]
    );
    let in_dev =
        call(&server, "GET", "/v3/admin/cs/listener", &[("ip", &ip), ("namespaceId", "dev")]).await;
    assert_eq!(data(in_dev)["listenersStatus"], json!({ "c+G+dev": "" }));
    assert_refused(&call(&server, "GET", "/v1/cs/listener", &[]).await, 400, "'ip' is required");

    waiting.abort();
    eventually("the poll to end", async || {
        (listeners(&server, "b").await == json!({})).then_some(())
    })
    .await;
}
