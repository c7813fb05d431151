//! This node among its peers: the state that greeting, Raft's network and the steward share. A
//! standalone server has none of it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use nacre_storage::Store;
use openraft::Instant;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::members::{Greeting, Lead, Listing, Roster};
use super::peers::Dialer;
use super::raft::{LEASE, Metrics, Raft};
use super::{Address, ClusterId, Liveness, Lookup, NodeId, RunId};
use crate::model::Clock;

/// The settings of a node that has peers.
pub struct Peering {
    pub secret: String,
    pub lookup: Lookup,
    /// Every lookup that the settings define.
    pub lookups: Vec<Lookup>,
    /// The fewest nodes that may found a cluster.
    pub size: usize,
    pub bind: IpAddr,
    pub port: u16,
    pub advertise: Option<Address>,
    pub auth: bool,
    pub data_dir: PathBuf,
}

pub(super) struct Node {
    pub id: NodeId,
    pub run: RunId,
    pub peering: Peering,
    pub raft: Raft,
    pub store: Store,
    pub clock: Arc<Clock>,
    pub dialer: Dialer,
    pub acceptor: tokio_rustls::TlsAcceptor,
    pub cluster: Arc<OnceLock<ClusterId>>,
    pub roster: Arc<Mutex<Roster>>,
    pub lookup: watch::Sender<Lookup>,
    pub listing: watch::Sender<Listing>,
    pub founders: Mutex<BTreeSet<NodeId>>,
    /// Why the node has not joined yet.
    pub waiting: Mutex<Option<String>>,
    pub serving: AtomicBool,
    pub leaving: AtomicBool,
    /// Held from planning a change of membership until it is made.
    pub changing: tokio::sync::Mutex<()>,
    /// The roster has changed.
    pub news: Notify,
    /// Every address should be greeted now.
    pub hurry: watch::Sender<()>,
    /// The leader has shown that this node is no member any more.
    pub removed: CancellationToken,
    /// Writes that other nodes have forwarded, and that are not yet answered.
    pub forwarded: TaskTracker,
}

impl Node {
    pub fn metrics<T>(&self, read: impl FnOnce(&Metrics) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    pub fn member_ids(&self) -> BTreeSet<NodeId> {
        self.metrics(|metrics| metrics.membership_config.nodes().map(|(id, _)| *id).collect())
    }

    pub fn voters(&self) -> BTreeSet<NodeId> {
        self.raft.voter_ids().collect()
    }

    /// The leader, if it has been heard from lately. For the leader itself, if a quorum has.
    pub fn leader(&self) -> Option<NodeId> {
        self.metrics(|metrics| {
            let heard = metrics.last_quorum_acked.or(metrics.last_leader_contact);
            let is_sole_voter = metrics.membership_config.voter_ids().eq([self.id]);
            let is_fresh =
                is_sole_voter || heard.is_some_and(|at| Instant::elapsed(&*at) < 2 * LEASE);
            metrics.current_leader.filter(|_| is_fresh)
        })
    }

    pub fn lack_of_quorum(&self) -> Option<String> {
        let voters = self.voters();
        let (up, needed) = (self.count_up(&voters), voters.len() / 2 + 1);
        (up < needed).then(|| {
            format!(
                "there is no quorum: {up} of {} voters can be reached, and {needed} are needed",
                voters.len()
            )
        })
    }

    pub fn count_up(&self, ids: &BTreeSet<NodeId>) -> usize {
        let roster = self.roster.lock();
        ids.iter().filter(|&&id| id == self.id || roster.state(id) == Liveness::Up).count()
    }

    /// The listed address at which this node finds itself, or else the one that it was told.
    pub fn address(&self) -> Option<Address> {
        let Peering { advertise, bind, port, .. } = &self.peering;
        let bound = || (!bind.is_unspecified()).then(|| Address::new(*bind, *port));
        self.roster.lock().own_address().or(advertise.as_ref()).cloned().or_else(bound)
    }

    pub fn greeting(&self) -> Greeting {
        let (applied, membership_index, lead) = self.metrics(|metrics| {
            let membership = metrics.membership_config.log_id().map_or(0, |id| id.index);
            (metrics.last_applied.map_or(0, |id| id.index), membership, lead(metrics))
        });
        let cannot_call = self.roster.lock().out_of_reach().collect();
        Greeting {
            id: self.id,
            run: self.run,
            cluster: self.cluster.get().copied(),
            auth: self.peering.auth,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            address: self.address(),
            time_ms: self.clock.now_ms(),
            serving: self.serving.load(Relaxed),
            leaving: self.leaving.load(Relaxed),
            short_of_space: self.store.check_space().is_err(),
            founders: self.founders.lock().clone(),
            cannot_call,
            applied,
            membership_index,
            lead,
        }
    }
}

pub(super) fn lead(metrics: &Metrics) -> Option<Lead> {
    let matched = metrics.replication.as_ref().filter(|_| metrics.state.is_leader())?;
    let applied = metrics.last_applied.filter(|id| id.leader_id.term == metrics.current_term)?;
    let lag = |id| match matched.get(&id) {
        _ if id == metrics.id => 0,
        Some(Some(matched)) => applied.index.saturating_sub(matched.index),
        _ => applied.index + 1,
    };
    Some(Lead {
        lags: metrics.membership_config.nodes().map(|(&id, _)| (id, lag(id))).collect(),
        settled: metrics.membership_config.log_id().is_some_and(|id| id.index <= applied.index),
    })
}
