//! The stored side of naming across nodes.

use std::time::Duration;

use super::health::closed_port;
use super::{at, instance_where, ok, send};
use crate::support::{Cluster, eventually};

#[tokio::test]
async fn a_verdict_and_an_overlay_reach_every_node() {
    let cluster = Cluster::start_with(3, &[("NACRE_HEALTH_CHECK_INTERVAL", "50ms")]).await;
    let (_socket, port) = closed_port();
    ok(&cluster[0], &format!("POST /v1/ns/instance?{}&ephemeral=false", at(port))).await;
    ok(&cluster[0], &format!("PUT /v1/ns/instance?{}&weight=0", at(port))).await;
    for node in &cluster.nodes {
        instance_where(node, port, |it| it["healthy"] == false && it["weight"] == 0.0).await;
    }
}

#[tokio::test]
async fn no_overlay_ends_while_a_member_is_out_of_touch() {
    let mut cluster = Cluster::start_with(3, &[("NACRE_OVERRIDE_LIFETIME", "0s")]).await;
    let leader = cluster.leader(0).await;
    let follower = (leader + 1) % 3;
    let (_socket, port) = closed_port();
    let instance = |method| format!("{method} /v1/ns/instance?{}&ephemeral=false", at(port));
    ok(&cluster[leader], &instance("POST")).await;
    ok(&cluster[leader], &format!("{}&enabled=false", instance("PUT"))).await;
    cluster.stop(follower).await;
    cluster.wait_for_state(leader, follower, "DOWN").await;
    ok(&cluster[leader], &instance("DELETE")).await;

    // A service that still has an overlay cannot be made anew. The pause gives a wrong expiry its chance.
    let create = "POST /v1/ns/service?serviceName=s";
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(send(&cluster[leader], create).await.status, 400);
    cluster.restart([follower]).await;
    eventually("the overlay's end", async || {
        (send(&cluster[leader], create).await.status == 200).then_some(())
    })
    .await;
}
