//! The cluster in an operator's terms, as this node sees it.

use std::fmt;

use super::members::in_words;
use super::node::Node;
use super::{Address, ClusterId, Liveness, NodeId, name_of};

/// A node that lacks more entries than this is reported, and turns new clients away.
pub(super) const FAR_BEHIND_ENTRIES: u64 = 10_000;

#[derive(Clone, Debug)]
pub struct Status {
    pub cluster: Option<ClusterId>,
    /// Where the addresses come from, in words. `None` for a standalone node.
    pub lookup: Option<String>,
    /// The lookup has failed many times in a row.
    pub lookup_is_down: bool,
    pub members: Vec<Member>,
    /// How many more voters may fail before writes stop. `None` if they have stopped.
    pub spare_voters: Option<usize>,
    /// What is wrong, in words. The node is degraded if there is anything here.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub id: NodeId,
    pub is_self: bool,
    /// Unknown for a node that listens on every address and is listed at none, and for a peer that
    /// has not answered yet.
    pub address: Option<Address>,
    pub state: Liveness,
    pub serving: bool,
    /// Its disk is nearly full, so it takes no writes.
    pub short_of_space: bool,
    pub role: Role,
    /// How many log entries it lacks. Only a leader can tell.
    pub lag: Option<u64>,
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Leader,
    Follower,
    /// Catching up, without a vote.
    Learner,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Learner => "learner",
        })
    }
}

impl Status {
    pub(super) fn standalone(
        id: NodeId,
        cluster: Option<ClusterId>,
        address: Option<Address>,
    ) -> Self {
        let only = Member {
            id,
            is_self: true,
            address,
            state: Liveness::Up,
            serving: true,
            short_of_space: false,
            role: Role::Leader,
            lag: Some(0),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        };
        let (members, spare_voters, problems) = (vec![only], Some(0), Vec::new());
        Self { cluster, lookup: None, lookup_is_down: false, members, spare_voters, problems }
    }
}

impl Member {
    fn problem(&self) -> Option<String> {
        let what = match self.lag {
            _ if self.state != Liveness::Up => format!("is {}", self.state),
            _ if self.short_of_space => "is short of disk space, and takes no writes".to_owned(),
            Some(lag) if lag > FAR_BEHIND_ENTRIES => format!("is {lag} entries behind"),
            _ if self.role == Role::Learner => "has no vote yet".to_owned(),
            _ if !self.serving => "is not ready for clients yet".to_owned(),
            _ => return None,
        };
        let name = name_of(self.id);
        Some(match &self.address {
            Some(address) => format!("node {name} at {address} {what}"),
            None => format!("node {name} {what}"),
        })
    }
}

impl Node {
    pub fn status(&self) -> Status {
        let (ours, leader, voters, ids) =
            (self.greeting(), self.leader(), self.voters(), self.member_ids());
        let roster = self.roster.lock();
        let greeting = |id| {
            if id == self.id {
                Some(&ours)
            } else {
                roster.nodes.get(&id).map(|known| &known.greeting)
            }
        };
        let lead = leader.and_then(greeting).and_then(|greeting| greeting.lead.as_ref());
        let describe = |id| {
            let (is_self, peer) = (id == self.id, roster.peer(id));
            Member {
                id,
                is_self,
                address: if is_self { ours.address.clone() } else { peer.address },
                state: if is_self { Liveness::Up } else { peer.state },
                serving: if is_self { ours.serving } else { peer.serving },
                role: match voters.contains(&id) {
                    _ if leader == Some(id) => Role::Leader,
                    true => Role::Follower,
                    false => Role::Learner,
                },
                short_of_space: greeting(id).is_some_and(|greeting| greeting.short_of_space),
                lag: lead.and_then(|lead| lead.lags.get(&id).copied()),
                version: greeting(id).map(|greeting| greeting.version.clone()).unwrap_or_default(),
            }
        };
        let mut members: Vec<_> = ids.into_iter().map(describe).collect();
        members.sort_by(|a, b| a.address.cmp(&b.address));
        let unlisted = members.iter().filter(|member| !member.is_self).filter_map(|member| {
            let address = member.address.as_ref().filter(|address| !roster.listed.contains(address))?;
            Some(format!("{address} is a member but is not listed; if it is leaving for good, run `nacre cluster remove {address}`"))
        });
        let unlisted: Vec<_> = unlisted.collect();
        drop(roster);

        let no_leader = || leader.is_none().then(|| "no leader can be reached".to_owned());
        let stopped = self.lack_of_quorum().or_else(no_leader);
        let spare = self.count_up(&voters).saturating_sub(voters.len() / 2 + 1);
        let spare_voters = stopped.is_none().then_some(spare);
        let stopped = stopped.map(|why| format!("writes fail, and reads may be old: {why}"));
        let problems = stopped.into_iter().chain(members.iter().filter_map(Member::problem));
        let problems = problems.chain(self.troubles()).chain(unlisted).collect();
        let (lookup, lookup_is_down) =
            (Some(self.lookup.borrow().to_string()), self.listing.borrow().unhealthy);
        Status { cluster: ours.cluster, lookup, lookup_is_down, members, spare_voters, problems }
    }

    /// What is wrong with the lookup, and with the addresses that it gives.
    pub fn troubles(&self) -> Vec<String> {
        let (own, lookup) = (self.address(), self.listing.borrow().problem.clone());
        let roster = self.roster.lock();
        let is_unlisted =
            !roster.listed.is_empty() && roster.all_tried() && roster.own_address().is_none();
        let unlisted = is_unlisted.then(|| {
            let own = own.unwrap_or_else(|| Address::new(self.peering.bind, self.peering.port));
            format!(
                "this node is not in the list: it listens at {own}, and the list has {}. If one of those is this \
                 node, name it with --advertise",
                in_words(&roster.listed)
            )
        });
        lookup.into_iter().chain(unlisted).chain(roster.troubles()).collect()
    }
}
