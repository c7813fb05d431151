//! What a node says of itself, and the reasons to have nothing to do with one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Address;
use crate::cluster::{ClusterId, NodeId, Question, RunId, name_of};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Greeting {
    pub id: NodeId,
    pub run: RunId,
    /// `None` while the node is empty.
    pub cluster: Option<ClusterId>,
    pub auth: bool,
    pub version: String,
    pub address: Option<Address>,
    pub time_ms: u64,
    pub serving: bool,
    pub leaving: bool,
    pub short_of_space: bool,
    /// The nodes with which an empty node is ready to found a cluster.
    pub founders: BTreeSet<NodeId>,
    pub cannot_call: BTreeSet<NodeId>,
    pub applied: u64,
    /// The index of the last membership in its log.
    pub membership_index: u64,
    pub lead: Option<Lead>,
}

/// What only a leader knows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lead {
    /// For every member, how many entries of the log it lacks.
    pub lags: BTreeMap<NodeId, u64>,
    /// No change of membership is under way.
    pub settled: bool,
}

impl Question for Greeting {
    const NAME: &str = "greeting";
    /// A refusal gives its reason.
    type Answer = Result<Greeting, String>;
}

impl Greeting {
    /// Both sides reach the same verdict.
    pub fn quarrel_with(&self, other: &Self) -> Option<String> {
        match (self.cluster, other.cluster) {
            (Some(ours), Some(theirs)) if ours != theirs => Some(format!(
                "the two nodes belong to different clusters, {} and {}; to move a node, start it on an empty data folder",
                name_of(ours.min(theirs)),
                name_of(ours.max(theirs))
            )),
            _ if self.auth != other.auth => {
                Some("authentication is on at one node and off at the other".to_owned())
            }
            _ if self.id == other.id && self.run != other.run => Some(twins(self.id)),
            _ => None,
        }
    }

    /// Whether this answer shows that the node which sent `asked` is no member any more. A deposed
    /// leader cannot mislead: it has not applied the entry that let a newer member in.
    pub fn disowns(&self, asked: &Self) -> bool {
        asked.cluster.is_some()
            && self.cluster == asked.cluster
            && self.applied >= asked.membership_index
            && self
                .lead
                .as_ref()
                .is_some_and(|lead| lead.settled && !lead.lags.contains_key(&asked.id))
    }
}

pub fn twins(id: NodeId) -> String {
    format!(
        "two running nodes have the id {}, so one data folder is a copy of the other; start the copy on an empty folder",
        name_of(id)
    )
}
