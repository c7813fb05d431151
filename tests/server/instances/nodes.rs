//! Every node lists the same instances, through faults too.

use rustix::process::Signal;
use serde_json::json;

use super::{SERVICE, deregister, listed, over_http, provide, wait_for_list};
use crate::support::Cluster;
use crate::support::http::Request;
use crate::support::raw::{Raw, at};

#[tokio::test]
async fn changes_reach_subscribers_on_other_nodes_also_without_a_quorum() {
    let mut cluster = Cluster::start(3).await;
    let mut subscriber = Raw::connect(&cluster[2]).await;
    subscriber.subscribe(SERVICE).await;
    let provider = provide(&cluster[0], 1).await;
    over_http(&cluster[1], "POST", "instance", 2).await;
    subscriber.pushed_ports(&[1, 2]).await;
    drop(provider);
    subscriber.pushed_ports(&[2]).await;
    wait_for_list(&cluster.nodes, &[2]).await;
    for server in &cluster.nodes {
        assert!(over_http(server, "PUT", "instance/beat", 2).await.contains("10200"));
        let path = format!("/v1/ns/service/subscribers?serviceName={SERVICE}");
        assert_eq!(Request::new("GET", &path).send(server).await.json()["count"], 1);
    }

    [0, 1].into_iter().for_each(|node| cluster.kill(node));
    let _provider = provide(&cluster[2], 3).await;
    over_http(&cluster[2], "POST", "instance", 4).await;
    subscriber.pushed_ports(&[2, 3, 4]).await;
    over_http(&cluster[2], "DELETE", "instance", 2).await;
    subscriber.pushed_ports(&[3, 4]).await;
}

#[tokio::test]
async fn nodes_agree_with_no_ghosts_after_a_partition_and_a_pause() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    let (left, right) = (provide(&cluster[0], 1).await, provide(&cluster[1], 2).await);
    over_http(&cluster[0], "POST", "instance", 3).await;
    wait_for_list(&cluster.nodes, &[1, 2, 3]).await;

    cluster.isolate(0);
    for (viewer, node) in [(0, 1), (0, 2), (1, 0)] {
        cluster.wait_for_state(viewer, node, "DOWN").await;
    }
    drop((left, right));
    over_http(&cluster[1], "DELETE", "instance", 3).await;
    over_http(&cluster[0], "POST", "instance", 4).await;
    wait_for_list([&cluster[0]], &[2, 3, 4]).await;
    wait_for_list([&cluster[1], &cluster[2]], &[1]).await;
    cluster.heal();
    wait_for_list(&cluster.nodes, &[4]).await;

    let _held = provide(&cluster[2], 5).await;
    wait_for_list(&cluster.nodes, &[4, 5]).await;
    cluster[2].signal(Signal::STOP);
    cluster.wait_for_state(0, 2, "DOWN").await;
    over_http(&cluster[0], "DELETE", "instance", 4).await;
    over_http(&cluster[0], "POST", "instance", 6).await;
    wait_for_list([&cluster[0], &cluster[1]], &[5, 6]).await;
    cluster[2].signal(Signal::CONT);
    wait_for_list(&cluster.nodes, &[5, 6]).await;
}

#[tokio::test]
async fn changes_go_round_a_link_that_is_cut_one_way() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    cluster.cut(0, 1);
    cluster.wait_for_state(0, 1, "DOWN").await;
    let providers = [provide(&cluster[0], 1).await, provide(&cluster[1], 2).await];
    wait_for_list(&cluster.nodes, &[1, 2]).await;
    deregister(&providers[0], 1).await;
    wait_for_list(&cluster.nodes, &[2]).await;
}

#[tokio::test]
async fn a_node_without_a_note_has_every_instance_once_it_is_ready() {
    const COUNT: u16 = 5_000;
    let mut cluster = Cluster::start(3).await;
    cluster.stop(2).await;
    std::fs::remove_file(cluster[2].data_dir().join("instances.note")).unwrap();
    let provider = Raw::connect(&cluster[0]).await;
    let instances: Vec<_> = (1..=COUNT).map(at).collect();
    let batch =
        json!({ "serviceName": SERVICE, "type": "batchRegisterInstance", "instances": instances });
    provider.ok("BatchInstanceRequest", batch).await;
    let all: Vec<u64> = (1..=COUNT.into()).collect();
    wait_for_list([&cluster[1]], &all).await;
    // Copies that come from a note have no deltas to offer, so they travel whole.
    for node in [0, 1] {
        cluster.stop(node).await;
    }
    cluster.restart([0, 1]).await;
    cluster.restart([2]).await;
    assert_eq!(listed(&cluster[2]).await, all);
}
