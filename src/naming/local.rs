//! What all the services of one node share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::by_host::ByHost;
use super::claim::Run;
use super::journal::Journal;
use super::listings::Listings;
use super::timers::Timers;
use crate::cluster::NodeId;
use crate::model::{Clock, ServiceKey};

/// Its locks are taken under a service's, never the other way round.
pub(super) struct Local {
    pub run: Run,
    shared_run: Arc<Run>,
    other_runs: Mutex<Vec<Arc<Run>>>,
    pub clock: Arc<Clock>,
    pub timers: Timers,
    pub by_host: ByHost,
    pub listings: Listings,
    pub journal: Journal,
    /// Until its first load has ended, a node adopts nothing.
    pub loaded: AtomicBool,
    /// There are other members, in touch or not.
    pub clustered: AtomicBool,
    /// The other nodes that can own a service now.
    pub peers: ArcSwap<Vec<NodeId>>,
}

impl Local {
    pub fn new(run: Run, clock: Arc<Clock>) -> Self {
        let (timers, by_host, listings, journal, loaded, clustered, peers) = Default::default();
        let (shared_run, other_runs) = (Arc::new(run), Mutex::default());
        Self {
            run,
            shared_run,
            other_runs,
            clock,
            timers,
            by_host,
            listings,
            journal,
            loaded,
            clustered,
            peers,
        }
    }

    /// The one copy of `run` that its claims point to.
    pub fn shared(&self, run: Run) -> Arc<Run> {
        if run == self.run {
            return self.shared_run.clone();
        }
        let mut others = self.other_runs.lock();
        if let Some(known) = others.iter().find(|other| ***other == run) {
            return known.clone();
        }
        others.retain(|other| Arc::strong_count(other) > 1);
        others.push_mut(Arc::new(run)).clone()
    }

    /// By rendezvous hashing: a node that comes or goes moves only its own share of the services.
    pub fn owner(&self, key: &ServiceKey) -> NodeId {
        let peers = self.peers.load();
        let nodes = peers.iter().copied().chain([self.run.node]);
        nodes.max_by_key(|&node| rank(node, key)).unwrap_or(self.run.node)
    }

    pub fn owns(&self, key: &ServiceKey) -> bool {
        self.owner(key) == self.run.node
    }

    pub fn outranks(&self, node: NodeId, key: &ServiceKey) -> bool {
        rank(self.run.node, key) > rank(node, key)
    }
}

/// Every node must get the same number, on any platform and in any version. The mixing is SplitMix64's.
fn rank(node: NodeId, key: &ServiceKey) -> u64 {
    let mut bits = node ^ u64::from(crc32fast::hash(key.as_bytes())).rotate_left(16);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
