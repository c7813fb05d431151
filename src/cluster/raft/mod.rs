//! openraft on our store.

mod log;
mod machine;
mod network;
mod offline;
pub(super) mod service;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use nacre_storage::Store;
use openraft::{Config, SnapshotPolicy};
use serde::{Deserialize, Serialize};

pub use log::{RaftLog, decode_entry};
pub use machine::{Applier, Machine};
pub(super) use network::Network;
pub use offline::{found, replay};

use super::{ClusterId, NodeId};
use crate::model::Result;
use crate::state::{Outcome, Proposal, State};

openraft::declare_raft_types!(
    /// Members are known by id alone, so that their addresses are free to change.
    pub Types: D = Proposal, R = Vec<Result<Outcome>>, Node = Seat
);

/// How long a leader counts as one without being heard from. An election starts 0.6 to 1 s later.
pub(super) const LEASE: Duration = Duration::from_secs(1);

/// What the membership holds beside each id. Here the cluster's id travels with the log and the
/// snapshots, and stays behind when a backup is restored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub cluster: ClusterId,
}

pub(super) fn seats(cluster: ClusterId, ids: &BTreeSet<NodeId>) -> BTreeMap<NodeId, Seat> {
    ids.iter().map(|&id| (id, Seat { cluster })).collect()
}

pub type Raft = openraft::Raft<Types, Machine>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Entry = openraft::type_config::alias::EntryOf<Types>;
pub type LogId = openraft::type_config::alias::LogIdOf<Types>;
pub type Vote = openraft::type_config::alias::VoteOf<Types>;
pub type Membership = openraft::type_config::alias::StoredMembershipOf<Types>;
/// A snapshot's data is its open file, which stays readable when a newer snapshot replaces it.
pub type Snapshot = openraft::type_config::alias::SnapshotOf<Types, std::fs::File>;

pub(super) async fn start(
    store: &Store,
    state: Arc<State>,
    network: Network,
) -> anyhow::Result<Raft> {
    let config = Config {
        cluster_name: "nacre".to_owned(),
        heartbeat_interval: 150,
        election_timeout_min: 600,
        election_timeout_max: LEASE.as_millis() as u64,
        enable_pre_vote: Some(true),
        backoff: Some("25ms 50ms ...400ms".to_owned()),
        // A transfer takes as long as its size needs. Pings end it if the peer dies.
        install_snapshot_timeout: Duration::from_hours(24).as_millis() as u64,
        // The store decides when to take a snapshot and how much log to keep: see `Cluster::compact`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    let (log, machine) = (RaftLog::new(store.log().clone()), Machine::new(store.clone(), state)?);
    Ok(Raft::new(store.log().node_id(), Arc::new(config.validate()?), network, log, machine)
        .await?)
}
