//! Listeners in a cluster.

use md5::{Digest, Md5};

use super::poll::{listeners, poll, until_heard};
use super::*;
use crate::support::Cluster;
use crate::support::raw::{Raw, at};

fn md5(content: &str) -> String {
    hex::encode(Md5::digest(content))
}

async fn listen(client: &Raw, data_id: &str, held: &str) -> Value {
    let entries =
        json!({ "configListenContexts": [{ "dataId": data_id, "group": "G", "md5": md5(held) }] });
    client.ok("ConfigBatchListenRequest", entries).await["changedConfigs"].take()
}

/// Tries until it is acknowledged, as a client would across an election.
async fn insist(server: &Server, data_id: &str, content: &str) {
    let query = named(data_id, &[("content", content)]);
    eventually("a publish", async || {
        (call(server, "POST", CONFIGS, &query).await.status == 200).then_some(())
    })
    .await;
}

#[tokio::test]
async fn any_node_knows_the_listeners_of_all() {
    let mut cluster = Cluster::start(3).await;
    let waiting = tokio::spawn(poll("a|G|;").try_send(cluster[1].address));
    until_heard(&cluster[0], "a").await;
    let ip = listeners(&cluster[0], "a").await.as_object().unwrap().keys().next().unwrap().clone();
    let at_ip = data(call(&cluster[0], "GET", "/v3/admin/cs/listener", &[("ip", &ip)]).await);
    assert_eq!(at_ip["listenersStatus"], json!({ "a+G+public": "" }));
    insist(&cluster[2], "a", "a").await;
    assert_eq!(waiting.await.unwrap().unwrap().text(), "a%02G%01\n");

    cluster.kill(2);
    let partial =
        data(call(&cluster[0], "GET", "/v3/admin/cs/config/listener", &named("a", &[])).await);
    assert!(!partial["silentNodes"].as_array().unwrap().is_empty());
}

#[tokio::test]
async fn a_node_that_is_behind_never_moves_a_listener_back() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    let behind = (cluster.leader(0).await + 1) % 3;
    let (node, ahead) = (&cluster[behind], &cluster[(behind + 1) % 3]);
    for data_id in ["a", "b"] {
        insist(node, data_id, "old").await;
    }
    cluster.isolate(behind);
    for data_id in ["a", "b"] {
        insist(ahead, data_id, "new").await;
    }

    // These clients have `a` from the other side, and a `b` that is older than any.
    let mut sdk = Raw::connect(node).await;
    assert_eq!(
        [listen(&sdk, "a", "new").await, listen(&sdk, "b", "oldest").await],
        [json!([]), json!([])]
    );
    let records = format!("a|G|{};", md5("new"));
    let at_once = poll(&records).header("long-pulling-timeout-no-hangup", "true");
    assert_eq!(at_once.send(node).await.text(), "");
    let waiting =
        tokio::spawn(poll(&format!("{records}b|G|{};", md5("oldest"))).try_send(node.address));
    let mut prompted = sdk.twin();
    prompted.headers.push(("notify", "true".into()));
    let refetch = prompted.call("ConfigQueryRequest", json!({ "dataId": "a", "group": "G" })).await;
    assert_eq!(refetch.json["errorCode"], 503);
    assert_eq!(get(node, "a").await.unwrap(), "old");

    cluster.heal();
    assert_eq!(sdk.next_push().await.json["dataId"], "b");
    assert_eq!([sdk.get("a").await.unwrap(), sdk.get("b").await.unwrap()], ["new", "new"]);
    assert_eq!(waiting.await.unwrap().unwrap().text(), "b%02G%01\n");
}

#[tokio::test]
async fn a_notice_that_was_waiting_is_held_back_once_its_listener_may_be_ahead() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    let behind = (cluster.leader(0).await + 1) % 3;
    let node = &cluster[behind];
    let mut sdk = Raw::connect(node).await;
    let entries = json!({ "configListenContexts": [{ "dataId": "a", "group": "G" }] });
    sdk.ok("ConfigBatchListenRequest", entries).await;
    insist(node, "a", "first").await;
    let mut unacked = vec![sdk.next_push().await];
    insist(node, "a", "its notice waits for that ack").await;
    cluster.isolate(behind);
    assert_eq!(listen(&sdk, "a", "from the other side").await, json!([]));

    // A service's pushes mark the places in the stream between which no notice may come.
    sdk.subscribe("marker").await;
    while unacked.last().unwrap().json["dataId"] == "a" {
        unacked.push(sdk.next_push().await);
    }
    sdk.register("marker", at(1)).await;
    unacked.iter().for_each(|push| sdk.ack(push));
    assert_eq!(sdk.next_push().await.json["serviceInfo"]["name"], "marker");
}

#[tokio::test]
async fn connections_are_counted_and_evened_out_across_nodes() {
    let cluster = Cluster::start(3).await;
    let mut clients = Vec::new();
    for _ in 0..6 {
        clients.push(Raw::connect(&cluster[1]).await);
    }
    let until_total = async |total: usize| {
        eventually("the count", async || {
            let load = data(call(&cluster[0], "GET", "/v3/admin/core/loader/cluster", &[]).await);
            (load["completed"] == true && load["total"] == total && load["max"] == total)
                .then_some(())
        })
        .await;
    };
    until_total(6).await;
    let balanced = call(&cluster[0], "POST", "/v3/admin/core/loader/smartReloadCluster", &[]).await;
    assert_eq!(data(balanced), "closed: 4");
    until_total(2).await;
}
