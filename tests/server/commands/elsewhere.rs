//! The commands against a follower, and against a server that restarts.

use super::*;
use crate::support::{Cluster, eventually};

#[tokio::test]
async fn a_watch_outlasts_its_server_and_repeats_nothing() {
    let mut server = Server::start().await;
    put(&server, "app", "before").await;
    let mut config = Running::start(&server, "config watch app @");
    let mut service = Running::start(&server, "service watch cart @");
    assert_eq!(config.line().await, "before");
    assert_holds(&service.line().await, "0 of 0 healthy");
    for is_clean in [true, false] {
        if is_clean {
            assert!(server.stop().await.success());
        }
        server.restart().await;
        let content = format!("after, clean: {is_clean}");
        put(&server, "app", &content).await;
        assert_eq!(config.line().await, content);
    }
    let _holder = Running::start(&server, "instance add cart 127.0.0.1:80 --ephemeral @");
    assert_holds(&service.line().await, "1 of 1 healthy");
}

#[tokio::test]
async fn a_follower_takes_every_kind_of_command() {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader(0).await;
    let [near, far] = [1, 2].map(|step| (leader + step) % 3);
    let mut config = Running::start(&cluster[far], "config watch app --json @");
    let mut service = Running::start(&cluster[far], "service watch cart @");
    assert_eq!(config.json().await["content"], Value::Null);
    assert_holds(&service.line().await, "0 of 0 healthy");

    // Each write is readable at once where it was made, and is pushed on the other follower.
    let follower = &cluster[near];
    let mut holds = async |content: &str| {
        assert_eq!(get(follower, "app").await, content);
        assert_eq!(config.json().await["content"], content);
    };
    put(follower, "app", "one").await;
    holds("one").await;
    let first = json(follower, "config history app").await[0]["revision"].take();
    write(follower, "tree/DEFAULT_GROUP/app", "two");
    write(follower, "tree/G/other", "new");
    json(follower, "config apply tree").await;
    holds("two").await;
    put(follower, "app --gray-tag canary", "three").await;
    json(follower, "config gray promote app tag_canary").await;
    holds("three").await;
    json(follower, &format!("config rollback app {first}")).await;
    holds("one").await;
    assert_fails(follower, "config gray stop app beta", "has no gray version").await;

    let holder = Running::start(follower, "instance add cart 127.0.0.1:80 --ephemeral @");
    assert_holds(&service.line().await, "1 of 1 healthy");
    json(&cluster[far], "instance set cart 127.0.0.1:80 --weight 3").await;
    let weight =
        async || json(follower, "service show cart").await["instances"][0]["weight"].take();
    eventually("the weight", async || (weight().await == 3.0).then_some(())).await;
    drop(holder);
    while !service.line().await.contains("0 of 0 healthy") {}

    follower.command("backup saved @").await.ok();
    json(follower, "config rm app").await;
    assert_eq!(config.json().await["content"], Value::Null);
    follower.command("restore saved --yes @").await.ok();
    assert_eq!(config.json().await["content"], "one");

    cluster.stop(leader).await;
    put(&cluster[near], "app", "under a new leader").await;
    assert_eq!(config.json().await["content"], "under a new leader");
}
