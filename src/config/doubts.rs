//! Keeps a node that is behind from moving a listener back to an older version.
//!
//! A client that arrives with a content other than ours may have it from a node that is further on, and an MD5 does not
//! say which is newer. So it is told nothing until this node has caught up with the leader.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::listeners::Party;
use crate::cluster::Cluster;
use crate::model::{ConfigKey, Map};
use crate::state::State;

const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// By the id of the listener.
type Doubted = Map<(u64, ConfigKey), Weak<Party>>;

pub(super) struct Doubts {
    cluster: Arc<Cluster>,
    state: Arc<State>,
    /// Those for the next round. `None` while no round is under way.
    waiting: Mutex<Option<Doubted>>,
}

impl Doubts {
    pub fn new(cluster: Arc<Cluster>, state: Arc<State>) -> Self {
        Self { cluster, state, waiting: Mutex::default() }
    }

    pub fn can_be_behind(&self) -> bool {
        !self.cluster.is_standalone()
    }

    /// Nearly always false, and far cheaper to ask than each of a thousand listeners.
    pub fn exist(&self) -> bool {
        self.can_be_behind() && self.waiting.lock().is_some()
    }

    /// Call it with the party's `held` locked, so that a round under way cannot clear the new doubt.
    pub fn raise(self: &Arc<Self>, party: &Arc<Party>, key: &ConfigKey) {
        let mut waiting = self.waiting.lock();
        if waiting.is_none() {
            tokio::spawn(self.clone().settle());
        }
        waiting.get_or_insert_default().insert((party.id, key.clone()), Arc::downgrade(party));
    }

    /// All that are waiting share one question to the leader.
    async fn settle(self: Arc<Self>) {
        let mut round = Doubted::default();
        while self.top_up(&mut round) {
            if self.cluster.catch_up().await.is_err() {
                tokio::time::sleep(RETRY_PAUSE).await;
                round.retain(|(_, key), party| {
                    party.upgrade().is_some_and(|party| party.is_in_doubt(key))
                });
                continue;
            }
            for (entry, party) in round.drain() {
                let is_raised_again =
                    || self.waiting.lock().as_ref().is_some_and(|next| next.contains_key(&entry));
                if let Some(party) = party.upgrade() {
                    party.clear_doubt(&self.state, &entry.1, is_raised_again);
                }
                tokio::task::consume_budget().await;
            }
        }
    }

    /// Returns whether there is anything to settle.
    fn top_up(&self, round: &mut Doubted) -> bool {
        let mut waiting = self.waiting.lock();
        round.extend(waiting.take().into_iter().flatten());
        *waiting = (!round.is_empty()).then(Doubted::default);
        waiting.is_some()
    }
}
