//! This node as a member of its Raft group. A lone node is a group of one, so there is one write path.

mod proposer;
pub mod raft;

use std::collections::BTreeSet;
use std::sync::Arc;

use nacre_storage::Store;
use openraft::async_runtime::WatchReceiver;

use crate::model::{Clock, Error, Result};
use crate::state::{Command, Outcome, State};
use proposer::Proposer;
use raft::Raft;

pub type NodeId = u64;

pub struct Cluster {
    raft: Raft,
    store: Store,
    proposer: Proposer,
    clock: Arc<Clock>,
}

impl Cluster {
    /// Returns once everything in the log has been applied, since any of it may have been acknowledged.
    pub async fn start(store: Store, state: Arc<State>) -> anyhow::Result<Self> {
        let raft = raft::start(&store, state.clone()).await?;
        if raft.is_initialized().await? {
            raft.trigger().elect(false).await?;
        } else {
            raft.initialize(BTreeSet::from([*raft.node_id()])).await?;
        }
        let leads_and_has_applied_all = |metrics: &raft::Metrics| {
            let applied =
                metrics.last_applied.filter(|id| id.leader_id.term == metrics.current_term);
            metrics.state.is_leader()
                && applied.is_some_and(|id| Some(id.index) == metrics.last_log_index)
        };
        raft.wait(None).metrics(leads_and_has_applied_all, "recovery").await?;

        let clock = Arc::new(Clock::default());
        clock.observe(state.view().time_ms);
        let proposer = Proposer::start(raft.clone(), store.clone(), clock.clone());
        Ok(Self { raft, store, proposer, clock })
    }

    pub fn node_id(&self) -> NodeId {
        *self.raft.node_id()
    }

    pub fn clock(&self) -> &Arc<Clock> {
        &self.clock
    }

    pub fn is_leader(&self) -> bool {
        self.raft.is_leader()
    }

    /// Returns once the command is on disk and readable on this node.
    pub async fn propose(&self, command: Command) -> Result<Outcome> {
        self.proposer.propose(command).await
    }

    /// Tells Raft of the store's newest snapshot, and drops the log that no kept snapshot needs.
    pub async fn compact(&self) -> Result<()> {
        let newest = self.store.newest_snapshot().and_then(|file| file.position).map(|at| at.index);
        if newest > self.raft.metrics().borrow_watched().snapshot.map(|id| id.index) {
            self.raft.trigger().snapshot().await.map_err(Error::internal)?;
        }
        let purged = self.store.log().purged().map(|mark| mark.index);
        match self.store.purgeable_index() {
            Some(index) if Some(index) > purged => {
                self.raft.trigger().purge_log(index).await.map_err(Error::internal)
            }
            _ => Ok(()),
        }
    }

    /// Resolves, with the cause, if Raft stops on a fault.
    pub async fn failure(&self) -> String {
        let mut metrics = self.raft.server_metrics();
        while metrics.changed().await.is_ok() {}
        match &self.raft.metrics().borrow_watched().running_state {
            Err(fault) => fault.to_string(),
            Ok(()) => "Raft stopped".to_owned(),
        }
    }

    pub async fn stop(&self) -> anyhow::Result<()> {
        Ok(self.raft.shutdown().await?)
    }
}
