//! The leader's part: changes of membership.

use std::collections::BTreeSet;
use std::sync::Arc;

use openraft::ChangeMembers;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::LOOK_EVERY;
use super::plan::{Scene, Sight, Step};
use crate::cluster::members::{Found, Lead, Roster, in_words};
use crate::cluster::node::{Node, lead};
use crate::cluster::raft::seats;
use crate::cluster::write::Attempt;
use crate::cluster::{Liveness, NodeId, Question, name_of};
use crate::model::Error;

/// A learner this close to the end of the log can vote without holding writes up.
const CAUGHT_UP_ENTRIES: u64 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Remove(pub NodeId);

impl Question for Remove {
    const NAME: &str = "remove";
    type Answer = Attempt<()>;
}

impl Node {
    pub async fn keep_membership(self: Arc<Self>) {
        let mut last_leader = None;
        loop {
            sleep(LOOK_EVERY).await;
            let leader = self.leader();
            if std::mem::replace(&mut last_leader, leader) != leader {
                match leader {
                    Some(id) if id == self.id => tracing::info!("this node leads"),
                    Some(id) => tracing::info!("node {} leads", name_of(id)),
                    None => tracing::warn!("no leader is in touch, so writes wait or fail"),
                }
            }
            if let Some(heir) = self.better_leader() {
                tracing::warn!("most voters cannot call this node, so it hands the lead over");
                self.hand_over_to(heir).await;
            }
            let _one_at_a_time = self.changing.lock().await;
            let Some(step) = self.scene().and_then(|scene| scene.next_step()) else { continue };
            if let Attempt::Done(Err(error)) = self.take(step).await {
                tracing::warn!(%error, "a change of membership failed, and will be tried again");
            }
        }
    }

    fn scene(&self) -> Option<Scene> {
        self.leader().filter(|&leader| leader == self.id)?;
        let (lead, membership) =
            self.metrics(|metrics| (lead(metrics), metrics.membership_config.clone()));
        let (lead, roster) = (lead.filter(|lead| lead.settled)?, self.roster.lock());
        if roster.listed.is_empty() || !roster.all_tried() {
            return None;
        }
        let look = |id| (id, self.sight(id, &roster, &lead));
        let listed = roster.at_listed().filter_map(|(_, found)| match found {
            Found::Node(id) => Some(*id),
            _ => None,
        });
        Some(Scene {
            voters: membership.voter_ids().map(look).collect(),
            learners: membership.membership().non_write_voter_ids().map(look).collect(),
            outsiders: listed.filter(|id| !lead.lags.contains_key(id)).map(look).collect(),
            unfinished: membership.get_joint_config().get(1).cloned(),
            all_answer: roster
                .at_listed()
                .all(|(_, found)| matches!(found, Found::Me | Found::Node(_))),
            size: self.peering.size,
        })
    }

    fn sight(&self, id: NodeId, roster: &Roster, lead: &Lead) -> Sight {
        let Some(known) = roster.nodes.get(&id) else {
            return if id == self.id { Sight::CaughtUp } else { Sight::Adrift { down: true } };
        };
        match (known.state(), roster.found.get(&known.address), lead.lags.get(&id)) {
            (Liveness::Up, _, None) if known.greeting.cluster.is_none() => Sight::Empty,
            (Liveness::Up, _, Some(&lag))
                if lag <= CAUGHT_UP_ENTRIES && self.has_acknowledged(id) =>
            {
                Sight::CaughtUp
            }
            (Liveness::Up, ..) => Sight::Behind,
            (_, Some(Found::Node(other)), _) if *other != id => Sight::Superseded,
            _ if roster.listed.contains(&known.address) => Sight::Away,
            (state, ..) => Sight::Adrift { down: state == Liveness::Down },
        }
    }

    /// Whether the node holds the latest membership. A few entries can be a great many bytes.
    fn has_acknowledged(&self, id: NodeId) -> bool {
        self.metrics(|metrics| {
            let matched = metrics.replication.as_ref().and_then(|all| *all.get(&id)?);
            matched >= *metrics.membership_config.log_id()
        })
    }

    async fn take(&self, step: Step) -> Attempt<()> {
        let Some(&cluster) = self.cluster.get() else { return Attempt::NotLeader };
        let names = |ids: &BTreeSet<NodeId>| in_words(ids.iter().copied().map(name_of));
        let (what, change) = match step {
            Step::AddLearners(ids) => (
                format!("added {}, to catch up", names(&ids)),
                ChangeMembers::AddNodes(seats(cluster, &ids)),
            ),
            Step::DropLearners(ids) => {
                (format!("dropped {}", names(&ids)), ChangeMembers::RemoveNodes(ids))
            }
            Step::SetVoters(ids) => (
                format!("the voters are now {}", names(&ids)),
                ChangeMembers::ReplaceAllVoters(ids),
            ),
        };
        if let Err(error) = self.raft.change_membership(change, false).await {
            return error.into();
        }
        tracing::info!("{what}");
        self.news.notify_one();
        Attempt::Done(Ok(()))
    }

    pub async fn remove(&self, Remove(id): Remove) -> Attempt<()> {
        let _one_at_a_time = self.changing.lock().await;
        if !self.metrics(lead).is_some_and(|lead| lead.settled) {
            return Attempt::NotLeader;
        }
        let refuse = |why: &str| Attempt::Done(Err(Error::invalid("node", why)));
        let found = if id == self.id { Found::Me } else { Found::Node(id) };
        let is_up = self.count_up(&BTreeSet::from([id])) == 1;
        if is_up && self.roster.lock().at_listed().any(|(_, listed)| *listed == found) {
            return refuse(
                "is running and listed, so it would rejoin at once; stop it or take it off the list first",
            );
        }
        let mut voters = self.voters();
        if !voters.remove(&id) {
            return self.take(Step::DropLearners(BTreeSet::from([id]))).await;
        }
        if self.count_up(&voters) <= voters.len() / 2 {
            return refuse("is needed: the voters that would be left have no quorum");
        }
        self.take(Step::SetVoters(voters)).await
    }
}
