//! Who is in the cluster, and where. A lookup gives addresses; greeting them tells who is at each.

mod address;
mod greeter;
mod greeting;
mod lookup;
mod roster;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use address::{Address, PEER_PORT_OFFSET, parse_list};
pub(super) use greeter::Greeters;
pub(super) use greeting::{Greeting, Lead};
pub(super) use lookup::Listing;
pub use lookup::{Lookup, LookupKind};
pub(super) use roster::{Found, Roster};

use super::{NodeId, RunId};

/// The cluster as this node sees it. A new value is the one membership event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Members {
    pub id: NodeId,
    pub run: RunId,
    /// Every other member of the Raft group, in the order of their ids.
    pub peers: Vec<Peer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub id: NodeId,
    /// `None`, like the address, until it has answered this run of ours. When it changes, the
    /// earlier run has gone.
    pub run: Option<RunId>,
    pub address: Option<Address>,
    pub state: Liveness,
    /// The run is known to have ended, by a goodbye, a refused connection or another node at its
    /// address. A peer that is down but has not gone is only out of reach.
    pub gone: bool,
    /// It is up, has caught up and takes clients.
    pub serving: bool,
}

/// Each node judges by its own greetings alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Liveness {
    Up,
    Suspicious,
    Down,
}

impl Members {
    pub fn peer(&self, id: NodeId) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.id == id)
    }
}

impl fmt::Display for Liveness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Up => "UP",
            Self::Suspicious => "SUSPICIOUS",
            Self::Down => "DOWN",
        })
    }
}

pub(super) fn in_words(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
