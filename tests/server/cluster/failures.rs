use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio_util::task::AbortOnDropHandle;

use super::*;

/// Publishes one new config after another through a node, and keeps the names of those acknowledged.
struct Writer {
    acknowledged: Arc<Mutex<Vec<String>>>,
    _writing: AbortOnDropHandle<()>,
}

impl Writer {
    async fn start(server: &Server, prefix: String) -> Self {
        let (client, acknowledged) = (Raw::connect(server).await, Arc::new(Mutex::new(Vec::new())));
        let record = acknowledged.clone();
        let writing = tokio::spawn(async move {
            for name in (0..).map(|number| format!("{prefix}-{number}")) {
                match try_publish(&client, &name, &name).await {
                    Some(answer) if answer["success"] == true => record.lock().push(name),
                    Some(_) => {}
                    None => return,
                }
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        });
        Self { acknowledged, _writing: AbortOnDropHandle::new(writing) }
    }

    async fn wait_for_more(&self) {
        let goal = self.acknowledged.lock().len() + 5;
        eventually("more writes", async || (self.acknowledged.lock().len() >= goal).then_some(()))
            .await;
    }

    fn finish(self) -> Vec<String> {
        self.acknowledged.lock().clone()
    }
}

/// Takes one node down and up again, with writers on all three. Returns what they were promised.
async fn under_writes(
    cluster: &mut Cluster,
    victim: usize,
    signal: Signal,
    round: &str,
) -> Vec<String> {
    let mut writers = Vec::new();
    for node in 0..3 {
        writers.push(Writer::start(&cluster[node], format!("{round}-{node}")).await);
    }
    writers[victim].wait_for_more().await;
    if signal == Signal::TERM {
        cluster.stop(victim).await
    } else {
        cluster.kill(victim)
    }
    for node in (0..3).filter(|&node| node != victim) {
        writers[node].wait_for_more().await;
    }
    cluster.restart([victim]).await;
    writers.into_iter().flat_map(Writer::finish).collect()
}

async fn assert_all_hold(cluster: &Cluster, names: &[String]) {
    for (server, mark) in cluster.nodes.iter().zip(["a", "b", "c"]) {
        // Once a later write is readable here, so is every earlier one.
        publish(server, "mark", mark).await;
        let client = Raw::connect(server).await;
        for name in names {
            assert_eq!(client.get(name).await.as_ref(), Some(name), "lost at {}", server.address);
        }
    }
}

#[tokio::test]
async fn no_acknowledged_write_is_lost_when_the_leader_a_follower_or_all_are_killed() {
    let mut cluster = Cluster::start(3).await;
    let ids = wait_for_voters(&cluster, &[0, 1, 2]).await;
    let leader = cluster.leader(0).await;
    let mut names = under_writes(&mut cluster, leader, Signal::KILL, "leader").await;
    let follower = (cluster.leader(0).await + 1) % 3;
    names.extend(under_writes(&mut cluster, follower, Signal::KILL, "follower").await);
    cluster.restart(0..3).await;
    assert_all_hold(&cluster, &names).await;
    assert_eq!(wait_for_voters(&cluster, &[0, 1, 2]).await, ids);
}

#[tokio::test]
async fn a_rolling_restart_loses_nothing() {
    let mut cluster = Cluster::start(3).await;
    let (leader, mut names) = (cluster.leader(0).await, Vec::new());
    for node in (leader..leader + 3).map(|node| node % 3) {
        names.extend(under_writes(&mut cluster, node, Signal::TERM, &format!("round{node}")).await);
    }
    assert_all_hold(&cluster, &names).await;
}

#[tokio::test]
async fn without_a_quorum_writes_fail_clearly_and_the_rest_goes_on() {
    let mut cluster = Cluster::start(3).await;
    publish(&cluster[0], "kept", "before").await;
    for node in [1, 2] {
        cluster.kill(node);
        cluster.wait_for_state(0, node, "DOWN").await;
    }
    // It serves even after a restart of its own, once it has waited for a leader.
    cluster.restart([0]).await;

    let mut client = Raw::connect(&cluster[0]).await;
    let refusal = try_publish(&client, "kept", "refused").await.unwrap();
    assert_eq!(
        refusal["message"],
        "nothing was written: there is no quorum: 1 of 3 voters can be reached, and 2 are needed"
    );
    assert_eq!(client.get("kept").await.unwrap(), "before");
    client.subscribe("orders").await;
    client.register("orders", at(80)).await;
    client.pushed_ports(&[80]).await;

    cluster.restart([1]).await;
    publish(&cluster[0], "kept", "after").await;
    wait_for_content(&cluster[1], "kept", "after").await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_or_paused_is_replaced_and_then_follows() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    let old = cluster.leader(0).await;
    let (other, client) = ((old + 1) % 3, Raw::connect(&cluster[old]).await);
    cluster.isolate(old);
    assert_eq!(try_publish(&client, "key", "from the minority").await.unwrap()["success"], false);
    publish(&cluster[other], "key", "from the majority").await;
    assert_eq!(client.get("key").await, None);
    cluster.heal();
    wait_for_content(&cluster[old], "key", "from the majority").await;

    let paused = cluster.leader(other).await;
    cluster[paused].signal(Signal::STOP);
    publish(&cluster[(paused + 1) % 3], "key", "during the pause").await;
    cluster[paused].signal(Signal::CONT);
    wait_for_content(&cluster[paused], "key", "during the pause").await;
    publish(&cluster[paused], "key", "after the pause").await;
}

#[tokio::test]
async fn writes_go_on_when_the_leader_can_be_called_but_cannot_call() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    let leader = cluster.leader(0).await;
    let others = [(leader + 1) % 3, (leader + 2) % 3];
    others.iter().for_each(|&other| cluster.cut(leader, other));
    publish(&cluster[others[0]], "key", "one way").await;
    // The new leader can call the old one, which so keeps up.
    wait_for_content(&cluster[leader], "key", "one way").await;
    cluster.wait_for_state(others[0], leader, "UP").await;
    cluster.wait_for_state(leader, others[0], "DOWN").await;
}

#[tokio::test]
async fn a_leader_that_can_call_but_cannot_be_called_hands_over() {
    let cluster = Cluster::start_with_relays(3, &[]).await;
    let old = cluster.leader(0).await;
    let others = [(old + 1) % 3, (old + 2) % 3];
    others.iter().for_each(|&other| cluster.cut(other, old));
    publish(&cluster[others[0]], "key", "one way").await;
    wait_for_content(&cluster[others[1]], "key", "one way").await;
    cluster.heal();
    wait_for_content(&cluster[old], "key", "one way").await;
}
