//! What the greetings have shown: who is at each address, and how each node is doing.

use std::collections::{BTreeMap, BTreeSet};

use tonic::transport::Channel;

use super::{Address, Greeting, Liveness, Peer};
use crate::cluster::{NodeId, name_of};

const DOWN_AFTER_FAILURES: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Untried,
    Me,
    Node(NodeId),
    /// No answer, or no friend. The text completes a sentence that begins with the address.
    Trouble(String),
}

pub struct Known {
    pub address: Address,
    pub greeting: Greeting,
    channel: Option<Channel>,
    failures: u32,
    /// Nothing listens at its address, or another node does.
    vanished: bool,
}

impl Known {
    fn gone(&self) -> bool {
        self.vanished || self.greeting.leaving
    }

    pub fn state(&self) -> Liveness {
        match self.failures {
            _ if self.gone() => Liveness::Down,
            0 => Liveness::Up,
            DOWN_AFTER_FAILURES.. => Liveness::Down,
            _ => Liveness::Suspicious,
        }
    }
}

#[derive(Default)]
pub struct Roster {
    pub listed: BTreeSet<Address>,
    /// Every address that is being greeted.
    pub found: BTreeMap<Address, Found>,
    pub nodes: BTreeMap<NodeId, Known>,
    /// Where members that have greeted us say that they are.
    pub claims: BTreeMap<NodeId, Address>,
}

impl Roster {
    pub fn state(&self, id: NodeId) -> Liveness {
        self.nodes.get(&id).map_or(Liveness::Down, Known::state)
    }

    /// The nodes that are down without being known to have gone.
    pub fn out_of_reach(&self) -> impl Iterator<Item = NodeId> {
        let is_out = |known: &Known| known.state() == Liveness::Down && !known.gone();
        self.nodes.iter().filter(move |(_, known)| is_out(known)).map(|(&id, _)| id)
    }

    /// Its last greeting went unanswered. A node that has said goodbye may not be silent yet.
    pub fn is_silent(&self, id: NodeId) -> bool {
        self.nodes.get(&id).is_none_or(|known| known.failures > 0)
    }

    pub fn channel(&self, id: NodeId) -> Option<Channel> {
        self.nodes.get(&id)?.channel.clone()
    }

    pub fn peer(&self, id: NodeId) -> Peer {
        let (known, state) = (self.nodes.get(&id), self.state(id));
        Peer {
            id,
            run: known.map(|known| known.greeting.run),
            address: known.map(|known| known.address.clone()),
            state,
            gone: known.is_some_and(Known::gone),
            serving: state == Liveness::Up && known.is_some_and(|known| known.greeting.serving),
        }
    }

    pub fn at_listed(&self) -> impl Iterator<Item = (&Address, &Found)> {
        self.listed
            .iter()
            .map(|address| (address, self.found.get(address).unwrap_or(&Found::Untried)))
    }

    pub fn own_address(&self) -> Option<&Address> {
        self.at_listed().find(|(_, found)| **found == Found::Me).map(|(address, _)| address)
    }

    pub fn all_tried(&self) -> bool {
        self.at_listed().all(|(_, found)| *found != Found::Untried)
    }

    pub fn troubles(&self) -> impl Iterator<Item = String> {
        self.found.iter().filter_map(|(address, found)| match found {
            Found::Trouble(what) => Some(format!("{address} {what}")),
            _ => None,
        })
    }

    /// Another run with this id is answering.
    pub fn has_twin_of(&self, greeting: &Greeting) -> bool {
        let known = self.nodes.get(&greeting.id);
        known.is_some_and(|known| {
            known.greeting.run != greeting.run && known.state() == Liveness::Up
        })
    }

    /// Settles which addresses are greeted: the listed ones, and wherever else a member may be.
    pub fn aim(&mut self, listed: &BTreeSet<Address>, members: &BTreeSet<NodeId>) {
        self.listed.clone_from(listed);
        self.nodes.retain(|id, known| members.contains(id) || listed.contains(&known.address));
        let nodes = &self.nodes;
        self.claims.retain(|id, _| {
            members.contains(id) && nodes.get(id).is_none_or(|known| known.state() != Liveness::Up)
        });
        let last_seen = nodes.values().map(|known| &known.address);
        let wanted: BTreeSet<_> =
            listed.iter().chain(last_seen).chain(self.claims.values()).collect();
        self.found.retain(|address, _| wanted.contains(address));
        for address in wanted {
            self.found.entry(address.clone()).or_insert(Found::Untried);
        }
    }

    pub fn met_self(&mut self, address: &Address) {
        self.vacate(address, None);
        self.note(address, Found::Me);
    }

    pub fn met(&mut self, address: &Address, mut greeting: Greeting, channel: Channel) {
        let id = greeting.id;
        self.vacate(address, Some(id));
        self.note(address, Found::Node(id));
        if let Some(known) = self.nodes.get(&id).filter(|known| known.greeting.run == greeting.run)
        {
            greeting.leaving |= known.greeting.leaving;
            // One node may answer at two addresses. It is known by one, a listed one if possible.
            let is_better = self.listed.contains(address) && !self.listed.contains(&known.address);
            if known.address != *address && known.state() == Liveness::Up && !is_better {
                return;
            }
        }
        let (address, channel) = (address.clone(), Some(channel));
        self.nodes.insert(id, Known { address, greeting, channel, failures: 0, vanished: false });
    }

    pub fn missed(&mut self, address: &Address, what: String) {
        for known in self.nodes.values_mut().filter(|known| known.address == *address) {
            known.failures = known.failures.saturating_add(1);
        }
        self.note(address, Found::Trouble(what));
    }

    /// Whoever was at `address`, except for `staying`, has gone.
    pub fn vacate(&mut self, address: &Address, staying: Option<NodeId>) {
        for (&id, known) in &mut self.nodes {
            if known.address == *address && Some(id) != staying {
                (known.vanished, known.channel) = (true, None);
            }
        }
    }

    /// Takes in a greeting that came to us, and tells whether it holds news worth greeting back for.
    pub fn was_greeted(&mut self, theirs: &Greeting) -> bool {
        let known = self.nodes.get_mut(&theirs.id).filter(|known| known.greeting.run == theirs.run);
        if theirs.leaving {
            known.into_iter().for_each(|known| known.greeting.leaving = true);
            return false;
        }
        match known.filter(|known| known.state() == Liveness::Up) {
            Some(Known { greeting: last, .. }) => {
                (last.serving, &last.founders) != (theirs.serving, &theirs.founders)
            }
            None => {
                self.claims.extend(theirs.address.clone().map(|address| (theirs.id, address)));
                true
            }
        }
    }

    fn note(&mut self, address: &Address, found: Found) {
        let Some(old) = self.found.get_mut(address).filter(|old| **old != found) else { return };
        match &found {
            Found::Node(id) => tracing::info!("{address} answers, as node {}", name_of(*id)),
            Found::Me => tracing::info!("{address} is this node"),
            Found::Trouble(what) => tracing::warn!("{address} {what}"),
            Found::Untried => {}
        }
        *old = found;
    }
}
