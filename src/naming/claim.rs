//! One node's word on one address, and the rule that picks among the words of several.
//!
//! The rule looks only at the claims themselves, so nodes that hold the same claims list the same instances, in
//! whatever order they arrived.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::subscribers::ClientId;
use super::timers::Uptime;
use crate::cluster::NodeId;
use crate::model::Instance;

/// One life of a node, from start to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Run {
    pub node: NodeId,
    pub id: u64,
}

/// Who keeps an ephemeral instance alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Holder {
    Connection(ClientId),
    Heartbeat,
}

#[cfg(test)]
impl Holder {
    pub(super) fn numbered(number: u16) -> Self {
        Self::Connection(ClientId::MIN.saturating_add(number.into()))
    }
}

/// Where an ephemeral instance comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub holder: Holder,
    pub node: NodeId,
    /// Its node has gone or is out of reach, and it stays listed to give its client time to come back.
    pub provisional: bool,
}

pub(super) struct Claim {
    /// Shared, since a million claims have only a few runs among them.
    pub run: Arc<Run>,
    pub holder: Holder,
    /// When it was registered or withdrawn, by the hybrid clock, in microseconds.
    pub time: u64,
    pub instance: Arc<Instance>,
    /// Says that the address has gone, for as long as another node's older claim might say otherwise.
    pub withdrawn: bool,
    pub provisional: bool,
    /// Its beats are late, and it is removed when its timer is next due.
    pub overdue: bool,
    /// When it next needs attention; 0 for never.
    pub due: Uptime,
    /// How long before `due` its timer is set for. A beat moves `due` and leaves the timer where it is.
    pub timer_lead_ms: u32,
}

impl Claim {
    pub fn new(run: Arc<Run>, holder: Holder, time: u64, instance: Arc<Instance>) -> Self {
        let (withdrawn, provisional, overdue, due, timer_lead_ms) = Default::default();
        Self { run, holder, time, instance, withdrawn, provisional, overdue, due, timer_lead_ms }
    }

    pub fn timer(&self) -> Option<Uptime> {
        (self.due != 0).then(|| self.due - Uptime::from(self.timer_lead_ms))
    }

    pub fn origin(&self) -> Origin {
        Origin { holder: self.holder, node: self.run.node, provisional: self.provisional }
    }

    pub fn beats(&self) -> bool {
        self.holder == Holder::Heartbeat
    }

    /// A live connection's claim yields to nothing. An address has one heartbeat, wherever its beats arrive.
    pub fn hides(&self, other: &Self) -> bool {
        if other.provisional {
            (self.time, self.withdrawn) > (other.time, other.withdrawn)
        } else {
            self.beats() && other.beats() && self.time > other.time
        }
    }
}

/// The claims on one address that count.
pub(super) fn standing(claims: &[Claim]) -> impl Iterator<Item = &Claim> {
    let hidden = |claim: &Claim| {
        (claim.provisional || claim.beats()) && claims.iter().any(|other| other.hides(claim))
    };
    claims.iter().filter(move |claim| !claim.withdrawn && !hidden(claim))
}

/// The latest registration. While two nodes hold it, the one that hears its beats knows best.
pub(super) fn latest<'a>(claims: impl Iterator<Item = &'a Claim>) -> Option<&'a Claim> {
    claims.max_by_key(|it| (it.time, !it.provisional, it.instance.healthy, *it.run, it.holder))
}

pub(super) fn shown(claims: &[Claim]) -> Option<&Claim> {
    latest(standing(claims))
}
