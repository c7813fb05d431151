//! Raft and the other nodes.

use std::fmt::Result;

use super::Sheet;
use crate::cluster::{Cluster, Liveness};
use crate::metrics;

pub fn write(sheet: &mut Sheet, cluster: &Cluster) -> Result {
    let (status, raft) = (cluster.status(), cluster.raft_metrics());
    sheet.gauge(
        "nacre_ready",
        "1 if the node takes clients.",
        u64::from(cluster.readiness().is_ok()),
    )?;
    sheet.gauge("nacre_raft_is_leader", "1 on the leader.", u64::from(cluster.is_leader()))?;
    sheet.gauge(
        "nacre_raft_has_leader",
        "1 if the node reaches a leader and a majority.",
        u64::from(status.spare_voters.is_some()),
    )?;
    sheet.gauge("nacre_raft_term", "Rises with each election.", raft.current_term)?;
    sheet.gauge(
        "nacre_raft_log_index",
        "The last entry in the log.",
        raft.last_log_index.unwrap_or(0),
    )?;
    sheet.gauge(
        "nacre_raft_applied_index",
        "The last entry that is readable.",
        raft.last_applied.map_or(0, |id| id.index),
    )?;
    let lags = status.members.iter().filter_map(|member| member.lag);
    sheet.gauge(
        "nacre_raft_follower_lag_entries",
        "On the leader, what the slowest member lacks. Elsewhere 0.",
        lags.max().filter(|_| cluster.is_leader()).unwrap_or(0),
    )?;
    sheet.histogram(
        "nacre_raft_write_seconds",
        "From proposing a write to its answer.",
        &metrics::WRITES,
    )?;

    let messages = [
        ("sent", &metrics::DISTRO_SENT),
        ("received", &metrics::DISTRO_RECEIVED),
        ("lost", &metrics::DISTRO_LOST),
    ];
    sheet.counters(
        "nacre_distro_messages",
        "Messages about ephemeral instances. Lost ones were sent and did not reach their peer.",
        messages.map(|(fate, count)| ([("fate", fate)], count.get())),
    )?;
    sheet.counter(
        "nacre_distro_repairs",
        "Requests to a peer for instances that this node lacked.",
        metrics::DISTRO_REPAIRS.get(),
    )?;

    let states =
        [("up", Liveness::Up), ("suspicious", Liveness::Suspicious), ("down", Liveness::Down)];
    let peers = |state| status.members.iter().filter(|it| !it.is_self && it.state == state).count();
    sheet.gauges(
        "nacre_peers",
        "The other members, as this node sees them.",
        states.map(|(name, state)| ([("state", name)], peers(state))),
    )
}
