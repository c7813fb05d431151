//! What was acknowledged is there after the process ends, however it ends.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use serde_json::json;

use crate::support::raw::{Raw, at, ports};
use crate::support::{Server, eventually, sdk};

#[tokio::test]
async fn every_acknowledged_write_survives_kill_9() {
    let mut server = Server::start().await;
    let mut acknowledged = Vec::new();
    for round in 0..3 {
        let (client, count) = (Raw::connect(&server).await, AtomicUsize::new(0));
        let write = async |writer: u16| {
            let mut done = Vec::new();
            for n in 0.. {
                let name = format!("w{round}-{writer}-{n}");
                let publish = json!({ "dataId": name, "group": "G", "content": name });
                let register = json!({ "serviceName": name, "type": "registerInstance", "instance": at(writer) });
                for (kind, body) in
                    [("ConfigPublishRequest", publish), ("PersistentInstanceRequest", register)]
                {
                    let Ok(reply) = client.try_call(kind, body.to_string()).await else {
                        return done;
                    };
                    assert_eq!(reply.json["success"], true);
                }
                done.push((name, u64::from(writer)));
                count.fetch_add(1, Relaxed);
            }
            done
        };
        let kill = async {
            eventually("some writes", async || (count.load(Relaxed) > 100).then_some(())).await;
            server.kill();
        };
        let (done, ()) = tokio::join!(join_all((1..=16).map(write)), kill);
        acknowledged.extend(done.concat());
        server.restart().await;
    }
    let client = Raw::connect(&server).await;
    for (name, port) in acknowledged {
        assert_eq!(ports(&client.query(&name).await), [port]);
        assert_eq!(client.get(&name).await, Some(name));
    }
}

#[tokio::test]
async fn a_clean_stop_keeps_removals_too_and_the_sdk_reads_the_rest() {
    let mut server = Server::start_with(&[("NACRE_HISTORY_VERSIONS", "1")]).await;
    let client = Raw::connect(&server).await;
    for (name, content) in [("kept", "1"), ("kept", "2"), ("gone", "1")] {
        client.publish(name, content).await;
    }
    client.ok("ConfigRemoveRequest", json!({ "dataId": "gone", "group": "G" })).await;
    for (kind, port) in
        [("registerInstance", 1), ("registerInstance", 2), ("deregisterInstance", 1)]
    {
        client
            .ok(
                "PersistentInstanceRequest",
                json!({ "serviceName": "db", "type": kind, "instance": at(port) }),
            )
            .await;
    }
    assert!(server.stop().await.success());

    server.restart().await;
    assert_eq!(Raw::connect(&server).await.get("gone").await, None);
    assert_eq!(
        sdk::config(&server, "")
            .await
            .get_config("kept".into(), "G".into())
            .await
            .unwrap()
            .content(),
        "2"
    );
    let instances = sdk::naming(&server, "")
        .await
        .get_all_instances("db".into(), None, vec![], false)
        .await
        .unwrap();
    assert_eq!(sdk::ports(&instances), [2]);
}
