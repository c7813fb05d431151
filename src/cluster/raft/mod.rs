//! openraft on our store.

mod log;
mod machine;
mod network;
mod offline;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use nacre_storage::Store;
use openraft::{Config, SnapshotPolicy};

pub use log::{RaftLog, decode_entry};
pub use machine::{Applier, Machine};
pub use offline::{found, replay};

use crate::model::Result;
use crate::state::{Outcome, Proposal, State};

openraft::declare_raft_types!(
    /// Members are known by id alone, so that their addresses are free to change.
    pub Types: D = Proposal, R = Vec<Result<Outcome>>, Node = openraft::EmptyNode
);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Entry = openraft::type_config::alias::EntryOf<Types>;
pub type LogId = openraft::type_config::alias::LogIdOf<Types>;
pub type Vote = openraft::type_config::alias::VoteOf<Types>;
pub type Membership = openraft::type_config::alias::StoredMembershipOf<Types>;
/// A snapshot's data is its open file, which stays readable when a newer snapshot replaces it.
pub type Snapshot = openraft::type_config::alias::SnapshotOf<Types, std::fs::File>;

pub(super) async fn start(store: &Store, state: Arc<State>) -> anyhow::Result<Raft> {
    let config = Config {
        cluster_name: "nacre".to_owned(),
        heartbeat_interval: 200,
        election_timeout_min: 800,
        election_timeout_max: 1200,
        // The store decides when to take a snapshot and how much log to keep: see `Cluster::compact`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    let (log, machine) = (RaftLog::new(store.log().clone()), Machine::new(store.clone(), state)?);
    Ok(Raft::new(
        store.log().node_id(),
        Arc::new(config.validate()?),
        network::NoPeers,
        log,
        machine,
    )
    .await?)
}
