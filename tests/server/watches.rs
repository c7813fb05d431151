//! Fuzzy watches and locks on the wire. `tests/clients` tries both with the Java SDK.

use serde_json::{Value, json};

use crate::support::raw::{Raw, at};
use crate::support::{Cluster, Server, eventually};

async fn next(client: &mut Raw) -> Value {
    let push = client.next_push().await;
    client.ack(&push);
    push.json
}

#[tokio::test]
async fn a_config_watch_gets_the_difference_in_batches_and_then_what_comes_and_goes() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    let names: Vec<_> = (0..602).map(|n| format!("app{n}")).collect();
    futures_util::future::join_all(names.iter().map(|name| client.publish(name, "a"))).await;
    client.publish("other", "a").await;
    let known = ["app0+G+public", "app-gone+G+public"];
    let watch = json!({ "groupKeyPattern": "public>>*>>app*", "watchType": "WATCH", "initializing": true, "receivedGroupKeys": known });
    client.ok("ConfigFuzzyWatchRequest", watch).await;
    for (number, keys) in [(1, 500), (2, 101)] {
        let batch = next(&mut client).await;
        assert_eq!(
            (&batch["currentBatch"], batch["contexts"].as_array().unwrap().len()),
            (&json!(number), keys)
        );
    }
    assert_eq!(next(&mut client).await["syncType"], "FINISH_FUZZY_WATCH_INIT_NOTIFY");
    let gone = next(&mut client).await;
    assert_eq!([&gone["groupKey"], &gone["changeType"]], ["app-gone+G+public", "DELETE_CONFIG"]);

    for (name, content) in [("app0", "an edit is not reported"), ("other2", "a"), ("app999", "a")] {
        client.publish(name, content).await;
    }
    let came = next(&mut client).await;
    assert_eq!([&came["groupKey"], &came["changeType"]], ["app999+G+public", "CONFIG_CHANGED"]);
}

#[tokio::test]
async fn a_service_watch_follows_the_first_and_the_last_instance_until_it_is_cancelled() {
    let server = Server::start_with(&[("NACRE_MAX_PER_CONNECTION", "2")]).await;
    let (mut client, provider) = (Raw::connect(&server).await, Raw::connect(&server).await);
    let watch =
        |pattern: &str, kind: &str| json!({ "groupKeyPattern": pattern, "watchType": kind });
    client.ok("NamingFuzzyWatchRequest", watch("public>>DEFAULT_GROUP>>*art", "WATCH")).await;
    provider.register("cart", at(1)).await;
    let came = next(&mut client).await;
    assert_eq!(
        [&came["serviceKey"], &came["changedType"]],
        ["public@@DEFAULT_GROUP@@cart", "ADD_SERVICE"]
    );
    drop(provider);
    assert_eq!(next(&mut client).await["changedType"], "DELETE_SERVICE");

    client
        .ok("NamingFuzzyWatchRequest", watch("public>>DEFAULT_GROUP>>*art", "CANCEL_WATCH"))
        .await;
    client.register("cart", at(1)).await;
    client.subscribe("cart").await;
    assert!(next(&mut client).await["serviceInfo"].is_object());

    for name in ["a", "b", "c"] {
        client.publish(name, "a").await;
    }
    assert_eq!(
        client.call("ConfigFuzzyWatchRequest", watch("public>>*>>*", "WATCH")).await.json["errorCode"],
        50311
    );
    assert_eq!(
        client.call("ConfigFuzzyWatchRequest", watch("no pattern", "WATCH")).await.json["errorCode"],
        400
    );
}

pub async fn lock(client: &Raw, operation: &str, key: &str, millis: i64) -> bool {
    let lock = json!({ "key": key, "lockType": "NACOS_LOCK", "expiredTime": millis });
    let reply = client
        .ok("LockOperationRequest", json!({ "lockOperationEnum": operation, "lockInstance": lock }))
        .await;
    reply["result"].as_bool().unwrap()
}

#[tokio::test]
async fn a_lock_has_one_holder_survives_a_crash_and_runs_out() {
    let mut server = Server::start().await;
    let client = Raw::connect(&server).await;
    let tries =
        futures_util::future::join_all((0..20).map(|_| lock(&client, "ACQUIRE", "a", 600_000)))
            .await;
    assert_eq!(tries.into_iter().filter(|&won| won).count(), 1);

    server.restart().await;
    let client = Raw::connect(&server).await;
    assert!(!lock(&client, "ACQUIRE", "a", -1).await);
    assert!(lock(&client, "RELEASE", "a", -1).await);
    assert!(!lock(&client, "RELEASE", "a", -1).await);
    assert!(lock(&client, "ACQUIRE", "a", 100).await);
    eventually("the lock to run out", async || {
        lock(&client, "ACQUIRE", "a", 100).await.then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_lock_keeps_its_one_holder_across_a_leader_change() {
    let mut cluster = Cluster::start(3).await;
    let mut clients = futures_util::future::join_all(cluster.nodes.iter().map(Raw::connect)).await;
    let winners = async |clients: &[Raw], key: &str| {
        let tries = clients.iter().cycle().take(12).map(|it| lock(it, "ACQUIRE", key, 600_000));
        futures_util::future::join_all(tries).await.into_iter().filter(|&won| won).count()
    };
    assert_eq!(winners(&clients, "held").await, 1);
    assert!(lock(&clients[0], "ACQUIRE", "brief", 500).await);
    assert!(lock(&clients[1], "ACQUIRE", "released", 600_000).await);
    assert!(lock(&clients[1], "RELEASE", "released", -1).await);

    let old = cluster.leader(0).await;
    cluster.kill(old);
    clients.remove(old);
    for node in (0..3).filter(|&node| node != old) {
        eventually("a new leader", async || (cluster.leader(node).await != old).then_some(()))
            .await;
    }
    assert_eq!(winners(&clients, "held").await, 0);
    assert_eq!(winners(&clients, "released").await, 1);
    let is_free = async || lock(&clients[0], "ACQUIRE", "brief", 600_000).await.then_some(());
    eventually("the lock to run out", is_free).await;
    assert!(lock(&clients[1], "RELEASE", "held", -1).await);

    cluster.restart([old]).await;
    clients.push(Raw::connect(&cluster[old]).await);
    assert_eq!(winners(&clients, "brief").await, 0);
    assert_eq!(winners(&clients, "held").await, 1);
}
