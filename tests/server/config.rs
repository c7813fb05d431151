//! Config over the SDK protocol.

use std::sync::Arc;

use nacos_sdk::api::error::Error;
use serde_json::{Value, json};

use crate::support::raw::Raw;
use crate::support::sdk::{self, Heard};
use crate::support::{Server, eventually};

const MD5_OF_A: &str = "0cc175b9c0f1b6a831c399e269772661";

fn listen(entries: Value) -> Value {
    json!({ "configListenContexts": entries })
}

#[tokio::test]
async fn the_sdk_publishes_reads_and_removes() {
    let server = Server::start().await;
    let client = sdk::config(&server, "").await;
    let content = "x=🦀\r\n+%&\\ \"\u{0}\u{feff}\r\n\n";
    assert!(
        client
            .publish_config("a".into(), "G".into(), content.into(), Some("yaml".into()))
            .await
            .unwrap()
    );
    let read = client.get_config("a".into(), "G".into()).await.unwrap();
    assert_eq!((read.content().as_str(), read.content_type().as_str()), (content, "yaml"));

    assert!(client.remove_config("a".into(), "G".into()).await.unwrap());
    let other = sdk::config(&server, "public").await;
    assert!(matches!(
        other.get_config("a".into(), "G".into()).await,
        Err(Error::ConfigNotFound(_))
    ));
}

#[tokio::test]
async fn an_sdk_listener_ends_on_the_last_of_a_burst() {
    let server = Server::start().await;
    let (listener, writer) = (sdk::config(&server, "").await, Raw::connect(&server).await);
    let heard = Arc::new(Heard::<String>::default());
    listener.add_listener("a".into(), "G".into(), heard.clone()).await.unwrap();
    for version in 0..=200 {
        writer.publish("a", &version.to_string()).await;
    }
    heard.ends_with("200".to_owned()).await;
}

#[tokio::test]
async fn namespaces_are_apart_and_the_default_has_three_spellings() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    client.publish("a", "default").await;
    client
        .ok(
            "ConfigPublishRequest",
            json!({ "dataId": "a", "group": "G", "tenant": "dev", "content": "dev" }),
        )
        .await;
    for (tenant, content) in [
        (json!(null), "default"),
        (json!(""), "default"),
        (json!("public"), "default"),
        (json!("dev"), "dev"),
    ] {
        let read = client
            .ok("ConfigQueryRequest", json!({ "dataId": "a", "group": "G", "tenant": tenant }))
            .await;
        assert_eq!(read["content"], content);
    }
}

#[tokio::test]
async fn of_concurrent_swaps_exactly_one_wins() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    client.publish("a", "a").await;
    let swap = |n: usize| {
        client.call(
            "ConfigPublishRequest",
            json!({ "dataId": "a", "group": "G", "content": n, "casMd5": MD5_OF_A }),
        )
    };
    let replies = futures_util::future::join_all((0..20).map(swap)).await;
    let winners: Vec<_> = (0..20).filter(|&n| replies[n].json["success"] == true).collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(client.get("a").await, Some(winners[0].to_string()));
    assert_eq!(
        replies
            .iter()
            .filter(|reply| reply.kind == "ConfigPublishResponse" && reply.json["errorCode"] == 500)
            .count(),
        19
    );
}

#[tokio::test]
async fn attributes_come_back_and_the_same_publish_again_changes_nothing() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    let more = json!({ "type": "json", "encryptedDataKey": "a2V5", "tag": "", "betaIps": null, "desc": "主要" });
    let publish = json!({ "dataId": "cipher-a", "group": "G", "content": "a", "casMd5": "", "additionMap": more });
    let query = json!({ "dataId": "cipher-a", "group": "G" });
    client.ok("ConfigPublishRequest", publish.clone()).await;
    let first = client.ok("ConfigQueryRequest", query.clone()).await;
    assert_eq!(
        [&first["md5"], &first["contentType"], &first["encryptedDataKey"]],
        [MD5_OF_A, "json", "a2V5"]
    );

    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    client.ok("ConfigPublishRequest", publish).await;
    assert_eq!(client.ok("ConfigQueryRequest", query).await, first);
}

#[tokio::test]
async fn the_largest_config_is_served_and_one_byte_more_is_refused() {
    let mut server = Server::start().await;
    let client = Raw::connect(&server).await;
    let largest = "0123456789\r\n🦀".repeat((10 << 20) / 16);
    client.publish("big", &largest).await;
    let refusal = client
        .call(
            "ConfigPublishRequest",
            json!({ "dataId": "big", "group": "G", "content": largest.clone() + "!" }),
        )
        .await;
    assert_eq!(refusal.json["errorCode"], 400);
    assert_eq!(refusal.json["message"], "'content' has 10485761 bytes; the limit is 10485760");
    server.restart().await;
    assert!(Raw::connect(&server).await.get("big").await == Some(largest));
}

#[tokio::test]
async fn a_notice_repeats_the_spelling_of_each_listener() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    client.publish("old", "a").await;
    let entries = json!([
        { "dataId": "a", "group": "G" },
        { "dataId": "a", "group": "G", "tenant": "public", "md5": "" },
        { "dataId": "not a name", "group": "G" },
        null,
        { "dataId": "old", "group": "G", "md5": MD5_OF_A },
    ]);
    assert_eq!(
        client.ok("ConfigBatchListenRequest", listen(entries)).await["changedConfigs"],
        json!([])
    );
    client.publish("a", "new").await;
    let mut tenants = Vec::new();
    for _ in 0..2 {
        let push = client.next_push().await;
        assert_eq!(
            (push.kind.as_str(), &push.json["dataId"]),
            ("ConfigChangeNotifyRequest", &json!("a"))
        );
        tenants.push(push.json["tenant"].as_str().unwrap().to_owned());
    }
    tenants.sort();
    assert_eq!(tenants, ["", "public"]);

    let stale = listen(json!([{ "dataId": "a", "group": "G", "tenant": null, "md5": MD5_OF_A }]));
    let changed = client.ok("ConfigBatchListenRequest", stale).await;
    assert_eq!(changed["changedConfigs"], json!([{ "dataId": "a", "group": "G", "tenant": "" }]));
}

#[tokio::test]
async fn a_listener_is_told_again_until_it_fetches() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    client.ok("ConfigBatchListenRequest", listen(json!([{ "dataId": "a", "group": "G" }]))).await;
    client.publish("a", "a").await;
    for _ in 0..3 {
        let push = client.next_push().await;
        assert_eq!(push.json["dataId"], "a");
        client.ack(&push);
    }
    client.get("a").await;
    // Another config that is never fetched keeps time: while it is repeated for 7.5 s, `a` may come up once at most.
    client
        .ok(
            "ConfigBatchListenRequest",
            listen(json!([{ "dataId": "b", "group": "G", "md5": MD5_OF_A }])),
        )
        .await;
    let mut heard = Vec::new();
    eventually("four reminders", async || {
        let push = client.next_push().await;
        client.ack(&push);
        heard.push(push.json["dataId"].clone());
        (heard.iter().filter(|&id| id == "b").count() == 4).then_some(())
    })
    .await;
    assert!(!heard[1..].contains(&json!("a")), "{heard:?}");
}

#[tokio::test]
async fn a_deletion_is_pushed_but_not_to_one_who_stopped_listening() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    let entry = |id| json!({ "dataId": id, "group": "G", "md5": MD5_OF_A });
    client.publish("left", "a").await;
    client.publish("kept", "a").await;
    client.ok("ConfigBatchListenRequest", listen(json!([entry("left"), entry("kept")]))).await;
    client
        .ok(
            "ConfigBatchListenRequest",
            json!({ "listen": false, "configListenContexts": [entry("left")] }),
        )
        .await;
    client.ok("ConfigRemoveRequest", entry("left")).await;
    client.ok("ConfigRemoveRequest", entry("kept")).await;
    assert_eq!(client.next_push().await.json["dataId"], "kept");
    assert_eq!(client.get("kept").await, None);
}

#[tokio::test]
async fn a_notice_that_was_waiting_is_dropped_when_its_listener_stops() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    let entry = |id| json!({ "dataId": id, "group": "G" });
    client.ok("ConfigBatchListenRequest", listen(json!([entry("left"), entry("kept")]))).await;
    client.publish("left", "a").await;
    let first = client.next_push().await;
    // It waits for the ack of the first.
    client.publish("left", "b").await;
    let stop = json!({ "listen": false, "configListenContexts": [entry("left")] });
    client.ok("ConfigBatchListenRequest", stop).await;
    client.ack(&first);
    for content in ["a", "b"] {
        client.publish("kept", content).await;
        let push = client.next_push().await;
        assert_eq!(push.json["dataId"], "kept");
        client.ack(&push);
    }
}
