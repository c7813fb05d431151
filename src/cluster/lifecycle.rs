//! A node's life in its cluster: start, join, serve, leave, stop.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nacre_storage::Store;
use openraft::async_runtime::WatchReceiver;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::members::Greeting;
use super::node::Node;
use super::peers::{self, Dialer, Keys, MESSAGE_BYTES};
use super::proposer::Proposer;
use super::raft::{self, Network, Raft};
use super::{Address, Cluster, Members, PEER_PORT_OFFSET, Peering, random_id};
use crate::model::Clock;
use crate::state::{Proposal, State};
use crate::wire::peer::questions_server::QuestionsServer;

const FORWARDED_PATIENCE: Duration = Duration::from_secs(1);

/// The node must set its data aside, and rejoin under a new id.
#[derive(Debug, thiserror::Error)]
#[error("this node is no longer a member of its cluster")]
pub struct Removed;

pub enum Setup {
    /// With the address at which clients reach it, if that is known.
    Standalone(Option<Address>),
    Peers(Box<Peering>),
}

impl Cluster {
    /// Nothing is applied between this and `join`, so modules can read the state and start to
    /// observe it, and mount their services, with no change slipping by.
    pub async fn start(store: Store, state: Arc<State>, setup: Setup) -> Result<Self> {
        let network =
            Network { store: store.clone(), roster: Arc::default(), cluster: Arc::default() };
        let raft = raft::start(&store, state.clone(), network.clone()).await?;
        let (id, run) = (*raft.node_id(), random_id()?);
        let stored =
            raft.with_raft_state(|state| state.membership_state.effective().clone()).await?;
        if let Some((_, seat)) = stored.nodes().next() {
            network.cluster.get_or_init(|| seat.cluster);
        }
        if let Setup::Standalone(_) = setup {
            ensure!(
                stored.nodes().all(|(member, _)| *member == id),
                "this data folder belongs to a member of a cluster, so it cannot run alone. Give it the cluster's \
                 lookup, such as --members; or, if the cluster is lost, copy its data out with `nacre backup FILE \
                 --data-dir DIR` and restore that into an empty folder"
            );
        }
        if stored.voter_ids().eq([id]) {
            raft.trigger().elect(false).await?;
            recover_alone(&raft).await?;
        } else if let Setup::Standalone(_) = setup {
            let cluster = random_id()?;
            network.cluster.get_or_init(|| cluster);
            raft.initialize(raft::seats(cluster, &BTreeSet::from([id]))).await?;
            recover_alone(&raft).await?;
        }

        let clock = Arc::new(Clock::default());
        clock.observe(state.view().time_ms);
        let (node, address) = match setup {
            Setup::Standalone(address) => (None, address),
            Setup::Peers(peering) => {
                let keys = Keys::derive(&peering.secret)?;
                let node = Node {
                    id,
                    run,
                    raft: raft.clone(),
                    store: store.clone(),
                    clock: clock.clone(),
                    dialer: Dialer { tls: keys.connector, bind: peering.bind },
                    acceptor: keys.acceptor,
                    cluster: network.cluster.clone(),
                    roster: network.roster,
                    lookup: watch::Sender::new(peering.lookup.clone()),
                    listing: Default::default(),
                    founders: Default::default(),
                    waiting: Some("looking for its cluster".to_owned()).into(),
                    serving: false.into(),
                    leaving: false.into(),
                    changing: Default::default(),
                    news: Default::default(),
                    hurry: Default::default(),
                    removed: Default::default(),
                    forwarded: Default::default(),
                    peering: *peering,
                };
                (Some(Arc::new(node)), None)
            }
        };
        Ok(Self {
            proposer: Proposer::start(raft.clone(), store.clone(), node.clone(), clock.clone()),
            members: watch::Sender::new(Arc::new(Members { id, run, peers: Vec::new() })),
            id: network.cluster,
            raft,
            store,
            clock,
            node,
            address,
            services: Arc::default(),
            answers: Arc::default(),
            tasks: Default::default(),
        })
    }

    /// Opens the peer port. Returns once this node is a voter and has caught up, or has waited
    /// long enough for a leader to serve what it has.
    pub async fn join(&self) -> Result<()> {
        let Some(node) = &self.node else { return Ok(()) };
        let address = SocketAddr::new(node.peering.bind, node.peering.port + PEER_PORT_OFFSET);
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen for peers on {address}"))?;
        self.mount_own_services(node);
        {
            let mut tasks = self.tasks.lock();
            tasks.spawn(peers::serve(
                listener,
                node.acceptor.clone(),
                node.run,
                self.services.clone(),
            ));
            tasks.spawn(node.clone().follow_lookup());
            tasks.spawn(node.clone().keep_roster(self.members.clone()));
            tasks.spawn(node.clone().keep_membership());
        }
        tokio::select! {
            joined = node.join() => joined?,
            failure = self.failure() => return Err(failure),
        }
        node.publish(&self.members);
        *node.waiting.lock() = None;
        Ok(())
    }

    fn mount_own_services(&self, node: &Arc<Node>) {
        let questions = QuestionsServer::from_arc(self.answers.clone());
        self.mount(questions.max_decoding_message_size(MESSAGE_BYTES));
        raft::service::mount(self, node);
        self.answer_with(node, |node, theirs: Greeting| async move {
            node.answer_greeting(theirs).await
        });
        self.answer_with(node, |node, question| async move { node.remove(question).await });
        self.answer_with(node, |node, question| async move { node.read_index(question).await });
        self.answer_with(node, |node, proposal: Proposal| async move {
            node.forwarded.track_future(node.append(proposal)).await
        });
    }

    /// Tells the peers that this node now takes clients.
    pub fn begin_serving(&self) {
        if let Some(node) = &self.node {
            node.serving.store(true, Relaxed);
            node.hurry.send_replace(());
        }
    }

    /// Resolves, with the cause, if the node cannot go on: Raft has stopped, or it is `Removed`.
    pub async fn failure(&self) -> anyhow::Error {
        let stopped = async {
            let mut metrics = self.raft.server_metrics();
            while metrics.changed().await.is_ok() {}
            match &self.raft.metrics().borrow_watched().running_state {
                Err(fault) => anyhow!("stopping, since the store has failed: {fault}"),
                Ok(()) => anyhow!("Raft stopped"),
            }
        };
        let Some(node) = &self.node else { return stopped.await };
        node.removed.run_until_cancelled(stopped).await.unwrap_or_else(|| Removed.into())
    }

    /// Hands over the lead and says goodbye. Writes still work, until `stop`.
    pub async fn leave(&self) {
        if let Some(node) = &self.node {
            node.hand_over().await;
            node.leaving.store(true, Relaxed);
            node.say_goodbye().await;
        }
    }

    pub async fn stop(&self) -> Result<()> {
        if let Some(node) = &self.node {
            node.forwarded.close();
            // Past this, those who forwarded report an unknown outcome, as they would after a crash.
            _ = tokio::time::timeout(FORWARDED_PATIENCE, node.forwarded.wait()).await;
        }
        // The peer port first, or Raft would log each late heartbeat as an error.
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.raft.shutdown().await?;
        self.services.clear();
        self.answers.clear();
        Ok(())
    }
}

/// Waits until everything in the log has been applied, since any of it may have been acknowledged.
async fn recover_alone(raft: &Raft) -> Result<()> {
    let leads_and_has_applied_all = |metrics: &raft::Metrics| {
        let applied = metrics.last_applied.filter(|id| id.leader_id.term == metrics.current_term);
        metrics.state.is_leader()
            && applied.is_some_and(|id| Some(id.index) == metrics.last_log_index)
    };
    raft.wait(None).metrics(leads_and_has_applied_all, "recovery").await?;
    Ok(())
}
