//! What an administrator sees of the cluster, and does to it.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::access::{Action, Caller, Resource};
use crate::cluster::{Address, Cluster, LookupKind, Member, NodeId, Question, Status, name_of};

use crate::model::{Error, Map, Result};
use crate::naming::Naming;

/// Shorter starts of an id could be mistaken for a host's name.
const SHORTEST_ID: usize = 6;

pub fn status(cluster: &Cluster, caller: &Caller) -> Result<Status> {
    caller.require(Action::Read, Resource::Server)?;
    Ok(cluster.status())
}

/// How much one node carries.
#[derive(Serialize, Deserialize)]
pub struct Load {
    pub instances: u64,
    pub connections: u64,
}

#[derive(Serialize, Deserialize)]
pub struct AskLoad;

impl Question for AskLoad {
    const NAME: &str = "load";
    type Answer = Result<Load>;
}

impl Load {
    /// Whoever asks has been authorised already.
    pub fn of(naming: &Naming) -> Result<Self> {
        let census = naming.census(&Caller::trusted(Ipv4Addr::LOCALHOST.into()))?;
        Ok(Self { instances: census.own_instances as u64, connections: census.connections as u64 })
    }
}

/// Of this node, and of every peer that answers.
pub async fn loads(
    cluster: &Cluster,
    naming: &Naming,
    caller: &Caller,
) -> Result<Map<NodeId, Load>> {
    caller.require(Action::Read, Resource::Server)?;
    let peers = cluster.ask_all(&AskLoad).await.answers;
    let all = peers.into_iter().chain([(cluster.node_id(), Load::of(naming))]);
    all.map(|(id, load)| Ok((id, load?))).collect()
}

/// `node` is a member's address, or the start of its id. Returns the member that was removed.
pub async fn remove(cluster: &Cluster, caller: &Caller, node: &str) -> Result<Member> {
    caller.require(Action::Write, Resource::Server)?;
    let node = node.trim().to_ascii_lowercase();
    let is_meant = |member: &Member| {
        let is_at = |address: &Address| Address::parse(&node, address.port).as_ref() == Ok(address);
        member.address.as_ref().is_some_and(is_at)
            || (node.len() >= SHORTEST_ID && name_of(member.id).starts_with(&node))
    };
    let meant: Vec<_> = cluster.status().members.into_iter().filter(is_meant).collect();
    match <[Member; 1]>::try_from(meant) {
        Ok([member]) => cluster.remove(member.id).await.map(|()| member),
        Err(meant) => {
            let fits = if meant.is_empty() { "no member" } else { "several members" };
            Err(Error::invalid(
                "node",
                format_args!("matches {fits}; `nacre cluster status` lists their ids"),
            ))
        }
    }
}

/// Takes Nacos's names for the lookups, and those of our settings.
pub fn switch_lookup(cluster: &Cluster, caller: &Caller, name: &str) -> Result<()> {
    caller.require(Action::Write, Resource::Server)?;
    cluster.switch_lookup(match &*name.to_ascii_lowercase().replace('-', "_") {
        "file" => &[LookupKind::ClusterConf, LookupKind::Members],
        "cluster_conf" => &[LookupKind::ClusterConf],
        "members" => &[LookupKind::Members],
        "address_server" => &[LookupKind::AddressServer],
        "dns" | "members_dns" => &[LookupKind::MembersDns],
        _ => return Err(Error::invalid("type", "must be file, address-server, members or dns")),
    })
}
