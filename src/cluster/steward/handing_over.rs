//! Passing the lead on, which spares the others the wait for an election.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::cluster::node::{Node, lead};
use crate::cluster::{Liveness, NodeId};

const PATIENCE: Duration = Duration::from_secs(2);

impl Node {
    /// For a leader that is about to stop.
    pub async fn hand_over(&self) {
        if let Some(&heir) = self.heirs().first() {
            self.hand_over_to(heir).await;
        }
    }

    /// Raft keeps a leader that can call the others, even if they cannot call it to forward their writes.
    pub(super) fn better_leader(&self) -> Option<NodeId> {
        let (heirs, voters) = (self.heirs(), self.voters());
        let (roster, half) = (self.roster.lock(), voters.len() / 2);
        let cannot_call = |from: &NodeId, to: &NodeId| {
            roster.nodes.get(from).is_some_and(|known| known.greeting.cannot_call.contains(to))
        };
        let is_shut_out = |id| heirs.iter().filter(|from| cannot_call(from, id)).count() > half;
        let can_win = |id| voters.iter().filter(|to| !cannot_call(id, to)).count() > half;
        let heir = heirs.iter().find(|id| can_win(id) && !is_shut_out(id));
        heir.copied().filter(|_| is_shut_out(&self.id))
    }

    /// The other voters that are up, the most current first. None unless this node leads.
    fn heirs(&self) -> Vec<NodeId> {
        let Some(lead) = self.metrics(lead) else { return Vec::new() };
        let is_up = |&id: &NodeId| self.roster.lock().state(id) == Liveness::Up;
        let mut heirs: Vec<NodeId> = self.voters().into_iter().filter(is_up).collect();
        heirs.sort_by_key(|id| lead.lags.get(id));
        heirs
    }

    pub(super) async fn hand_over_to(&self, heir: NodeId) {
        let handing_over = async {
            self.raft.trigger().transfer_leader(heir).await?;
            while self.leader().is_none_or(|leader| leader == self.id) {
                sleep(Duration::from_millis(5)).await;
            }
            anyhow::Ok(())
        };
        if let Err(error) = timeout(PATIENCE, handing_over).await.map_err(Into::into).flatten() {
            tracing::warn!(%error, "no new leader was heard from, so there may be an election");
        }
    }
}
