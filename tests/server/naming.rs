//! Naming over the SDK protocol.

use std::sync::Arc;

use nacos_sdk::api::naming::ServiceInstance;
use serde_json::json;

use crate::support::raw::{Raw, at, ports};
use crate::support::sdk::{self, Heard};
use crate::support::{Server, eventually};

#[tokio::test]
async fn the_sdk_registers_queries_and_subscribes() {
    let server = Server::start().await;
    let (provider, consumer) =
        (sdk::naming(&server, "dev").await, sdk::naming(&server, "dev").await);
    let (name, group) = (|| "cart".to_owned(), || Some("SHOP".to_owned()));
    let heard = Arc::new(Heard::<Vec<i32>>::default());
    consumer.subscribe(name(), group(), vec![], heard.clone()).await.unwrap();

    let metadata = [("zone".to_owned(), "东 \"1\"".to_owned())].into();
    let first = ServiceInstance {
        weight: 2.5,
        cluster_name: Some("east".into()),
        metadata,
        ..sdk::instance(1)
    };
    provider.register_instance(name(), group(), first.clone()).await.unwrap();
    heard.ends_with(vec![1]).await;
    let found = consumer.get_all_instances(name(), group(), vec![], false).await.unwrap().remove(0);
    assert_eq!(
        (found.weight, &found.metadata, &found.cluster_name),
        (2.5, &first.metadata, &first.cluster_name)
    );
    assert_eq!(found.instance_id.unwrap(), "127.0.0.1#1#east#SHOP@@cart");

    provider
        .batch_register_instance(name(), group(), [2, 3, 4].map(sdk::instance).to_vec())
        .await
        .unwrap();
    heard.ends_with(vec![2, 3, 4]).await;
    provider.deregister_instance(name(), group(), sdk::instance(3)).await.unwrap();
    heard.ends_with(vec![2, 4]).await;
    assert_eq!(consumer.get_service_list(1, 10, group()).await.unwrap(), (vec![name()], 1));
    assert_eq!(sdk::naming(&server, "").await.get_service_list(1, 10, group()).await.unwrap().1, 0);
}

#[tokio::test]
async fn filters_apply_to_queries_and_to_pushes() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    let instances = json!([
        { "ip": "127.0.0.1", "port": 1, "clusterName": "a", "weight": 0 },
        { "ip": "127.0.0.1", "port": 2, "clusterName": "a", "healthy": false },
        { "ip": "127.0.0.1", "port": 3, "clusterName": "a", "enabled": false },
        { "ip": "127.0.0.1", "port": "4", "clusterName": "b", "metadata": { "n": 1, "on": true, "none": null } },
        { "ip": "::1", "port": 5, "clusterName": null, "metadata": null },
    ]);
    client
        .ok(
            "BatchInstanceRequest",
            json!({ "serviceName": "s", "type": "batchRegisterInstance", "instances": instances }),
        )
        .await;
    for (mut query, wanted) in [
        (json!({}), vec![1, 2, 4, 5]),
        (json!({ "healthyOnly": true }), vec![1, 4, 5]),
        (json!({ "healthOnly": true, "cluster": "a,DEFAULT" }), vec![1, 5]),
    ] {
        query["serviceName"] = json!("DEFAULT_GROUP@@s");
        assert_eq!(ports(&client.ok("ServiceQueryRequest", query).await["serviceInfo"]), wanted);
    }
    client
        .ok(
            "SubscribeServiceRequest",
            json!({ "serviceName": "s", "subscribe": true, "clusters": "b,none" }),
        )
        .await;
    let pushed = client.pushed_ports(&[4]).await;
    assert_eq!([&pushed["name"], &pushed["clusters"]], ["s", "b,none"]);
    assert_eq!(pushed["hosts"][0]["metadata"], json!({ "n": "1", "on": "true" }));
}

#[tokio::test]
async fn an_address_stays_while_either_connection_holds_it() {
    let server = Server::start().await;
    let (old, new, mut watcher) =
        (Raw::connect(&server).await, Raw::connect(&server).await, Raw::connect(&server).await);
    old.register("s", json!({ "ip": "127.0.0.1", "port": 1, "weight": 1 })).await;
    new.register("s", json!({ "ip": "127.0.0.1", "port": 1, "weight": 2 })).await;
    let listed = watcher.subscribe("s").await;
    assert_eq!((ports(&listed), &listed["hosts"][0]["weight"]), (vec![1], &json!(2.0)));

    drop(new);
    eventually("the older registration", async || {
        (watcher.query("s").await["hosts"][0]["weight"] == 1.0).then_some(())
    })
    .await;
    drop(old);
    watcher.pushed_ports(&[]).await;
}

#[tokio::test]
async fn each_version_has_a_later_time_than_the_one_before() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    let mut last = client.query("s").await["lastRefTime"].as_u64().unwrap();
    for port in 1..200 {
        client.register("s", at(port)).await;
        let listed = client.query("s").await;
        assert_eq!(
            ports(&listed),
            [u64::from(port)],
            "a register replaces the connection's earlier one"
        );
        assert!(std::mem::replace(&mut last, listed["lastRefTime"].as_u64().unwrap()) < last);
    }
}

#[tokio::test]
async fn a_push_is_repeated_until_acked_and_none_follows_unsubscribing() {
    let server = Server::start().await;
    let mut client = Raw::connect(&server).await;
    client.subscribe("left").await;
    let (first, second) = (client.next_push().await, client.next_push().await);
    assert_ne!(first.json["requestId"], second.json["requestId"]);
    client.ack(&second);

    client
        .ok("SubscribeServiceRequest", json!({ "serviceName": "left", "subscribe": false }))
        .await;
    client.register("left", at(1)).await;
    client.register("other", at(2)).await;
    client.subscribe("other").await;
    while let listed @ ([] | [1]) = &ports(&client.next_push().await.json["serviceInfo"])[..] {
        assert!(listed.is_empty(), "a change was pushed after unsubscribing");
    }
}

#[tokio::test]
async fn the_service_list_pages_in_order() {
    let server = Server::start().await;
    let client = Raw::connect(&server).await;
    let names: Vec<_> = (10..33).map(|n| format!("s{n}")).collect();
    for name in names.iter().rev() {
        client.register(name, at(1)).await;
    }
    client.register("OTHER@@s", at(1)).await;
    client.subscribe("only-asked-for").await;
    for (page, wanted) in [(1, &names[..10]), (2, &names[10..20]), (3, &names[20..]), (4, &[])] {
        let listed = client
            .ok("ServiceListRequest", json!({ "namespace": "", "pageNo": page, "pageSize": 10 }))
            .await;
        assert_eq!((&listed["count"], &listed["serviceNames"]), (&json!(23), &json!(wanted)));
    }
    let all = client.ok("ServiceListRequest", json!({ "pageNo": 1, "pageSize": i32::MAX })).await;
    assert_eq!(all["serviceNames"], json!(names));
}

#[tokio::test]
async fn a_persistent_instance_outlives_its_client_and_anyone_can_remove_it() {
    let server = Server::start().await;
    let (provider, mut other) = (Raw::connect(&server).await, Raw::connect(&server).await);
    let request = |kind| json!({ "serviceName": "db", "type": kind, "instance": at(1) });
    provider.ok("PersistentInstanceRequest", request("registerInstance")).await;
    provider.register("marker", at(2)).await;
    drop(provider);
    eventually("the connection's end", async || {
        ports(&other.query("marker").await).is_empty().then_some(())
    })
    .await;
    assert_eq!(other.subscribe("db").await["hosts"][0]["ephemeral"], false);

    assert_eq!(
        other.call("InstanceRequest", request("registerInstance")).await.json["errorCode"],
        400
    );
    other.ok("PersistentInstanceRequest", request("deregisterInstance")).await;
    other.pushed_ports(&[]).await;
}
