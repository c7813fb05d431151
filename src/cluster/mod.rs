//! This node as a member of its Raft group. A lone node is a group of one, so there is one write path.

mod lifecycle;
mod members;
mod node;
mod peers;
mod proposer;
pub mod raft;
mod status;
mod steward;
mod write;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use nacre_storage::Store;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::transport::Channel;

pub use lifecycle::{Removed, Setup};
pub use members::{
    Address, Liveness, Lookup, LookupKind, Members, PEER_PORT_OFFSET, Peer, parse_list,
};
pub use node::Peering;
pub use peers::Question;
pub use status::{Member, Role, Status};
pub use steward::set_aside;

use crate::metrics;
use crate::model::{Clock, Error, Result};
use crate::state::{Command, Outcome};
use node::Node;
use peers::{Answers, Services, Unanswered};
use proposer::Proposer;
use raft::Raft;

/// Random, and kept in the data folder.
pub type NodeId = u64;
/// Random, and new with each start.
pub type RunId = u64;
/// Random, and chosen at the founding.
pub type ClusterId = u64;

const ANSWER_PATIENCE: Duration = Duration::from_secs(3);

/// How an id is written for people.
pub fn name_of(id: u64) -> String {
    format!("{id:016x}")
}

fn random_id() -> std::io::Result<u64> {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let random = random.map_err(|_| std::io::Error::other("the system gives no random numbers"))?;
    Ok(u64::from_le_bytes(random.expose()))
}

/// What the peers said to one question.
pub struct Gathered<A> {
    pub answers: Vec<(NodeId, A)>,
    /// Peers that are not up, or did not answer in time.
    pub silent: Vec<NodeId>,
}

pub struct Cluster {
    id: Arc<OnceLock<ClusterId>>,
    raft: Raft,
    store: Store,
    proposer: Proposer,
    clock: Arc<Clock>,
    /// `None` for a standalone node, which has `address` instead.
    node: Option<Arc<Node>>,
    address: Option<Address>,
    members: watch::Sender<Arc<Members>>,
    services: Arc<Services>,
    answers: Arc<Answers>,
    tasks: Mutex<JoinSet<()>>,
}

impl Cluster {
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
        let _timer = metrics::WRITES.time();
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

    /// Returns once every write that was acknowledged anywhere before the call is readable here.
    pub async fn catch_up(&self) -> Result<()> {
        match &self.node {
            Some(node) => node.catch_up().await,
            None => Ok(()),
        }
    }

    pub fn raft_metrics(&self) -> raft::Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    pub fn is_standalone(&self) -> bool {
        self.node.is_none()
    }

    pub fn members(&self) -> watch::Receiver<Arc<Members>> {
        self.members.subscribe()
    }

    pub fn in_touch_with_all(&self) -> bool {
        self.members.borrow().peers.iter().all(|peer| peer.serving)
    }

    pub fn status(&self) -> Status {
        match &self.node {
            Some(node) => node.status(),
            None => {
                Status::standalone(self.node_id(), self.id.get().copied(), self.address.clone())
            }
        }
    }

    /// Fails, with the reason, while clients are better off at another node.
    pub fn readiness(&self) -> Result<()> {
        let Some(node) = &self.node else { return Ok(()) };
        let waiting = node.waiting.lock().clone();
        let far_behind = || {
            let newest =
                node.roster.lock().nodes.values().map(|known| known.greeting.applied).max()?;
            let lag = newest.saturating_sub(node.metrics(|metrics| metrics.last_applied)?.index);
            (lag > status::FAR_BEHIND_ENTRIES).then(|| format!("catching up, {lag} entries behind"))
        };
        waiting.or_else(far_behind).map_or(Ok(()), |reason| Err(Error::Unavailable(reason)))
    }

    /// Reaches the current run of that node and nothing else, so ask again after a failure.
    pub fn channel(&self, id: NodeId) -> Option<Channel> {
        self.node.as_ref()?.roster.lock().channel(id)
    }

    /// Adds a tonic service to the peer port.
    pub fn mount<S>(&self, service: S)
    where
        S: tower::Service<http::Request<Body>, Response = http::Response<Body>, Error = !>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
    {
        self.services.mount(service);
    }

    /// Sets how this node answers when a peer asks it a `Q`.
    pub fn answer<Q: Question, F>(&self, answer: impl Fn(Q) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Q::Answer> + Send + 'static,
    {
        self.answers.add(answer);
    }

    /// As `answer`, with a handle on `with` for each question.
    pub fn answer_with<T, Q: Question, F>(
        &self,
        with: &Arc<T>,
        answer: impl Fn(Arc<T>, Q) -> F + Send + Sync + 'static,
    ) where
        T: Send + Sync + 'static,
        F: Future<Output = Q::Answer> + Send + 'static,
    {
        let with = with.clone();
        self.answer(move |question| answer(with.clone(), question));
    }

    pub async fn ask<Q: Question>(&self, id: NodeId, question: &Q) -> Result<Q::Answer> {
        let asking = async {
            let asking = peers::ask(self.channel(id).ok_or(Unanswered::Silent)?, question);
            tokio::time::timeout(ANSWER_PATIENCE, asking).await.unwrap_or(Err(Unanswered::Silent))
        };
        asking.await.map_err(|why| Error::Unavailable(format!("node {} {why}", name_of(id))))
    }

    /// Asks every peer that is up, all at once. This node's own answer is the caller's to add.
    pub async fn ask_all<Q: Question>(&self, question: &Q) -> Gathered<Q::Answer> {
        let members = self.members.borrow().clone();
        let (up, rest): (Vec<_>, Vec<_>) =
            members.peers.iter().partition(|peer| peer.state == Liveness::Up);
        let mut gathered =
            Gathered { answers: Vec::new(), silent: rest.iter().map(|peer| peer.id).collect() };
        let answers = join_all(up.iter().map(|peer| self.ask(peer.id, question))).await;
        for (peer, answer) in up.iter().zip(answers) {
            match answer {
                Ok(answer) => gathered.answers.push((peer.id, answer)),
                Err(error) => {
                    tracing::debug!(%error, "a peer gave no answer to {:?}", Q::NAME);
                    gathered.silent.push(peer.id);
                }
            }
        }
        gathered
    }

    /// Takes a member out of the cluster for good.
    pub async fn remove(&self, id: NodeId) -> Result<()> {
        let node = self.node.as_ref().ok_or_else(|| Error::invalid("node", "is the only one"))?;
        node.at_leader(steward::Remove(id), |question| node.remove(question)).await?;
        node.publish(&self.members);
        Ok(())
    }

    /// Switches this node, until it restarts, to the first of `kinds` that its settings define.
    pub fn switch_lookup(&self, kinds: &[LookupKind]) -> Result<()> {
        let undefined =
            || Error::invalid("type", "names a lookup that this node's settings do not define");
        let node = self.node.as_ref().ok_or_else(undefined)?;
        let defined =
            |kind: &LookupKind| node.peering.lookups.iter().find(|lookup| lookup.kind() == *kind);
        let lookup = kinds.iter().find_map(defined).ok_or_else(undefined)?;
        tracing::info!("members now come from {lookup}");
        node.lookup.send_replace(lookup.clone());
        Ok(())
    }
}
