//! What an administrator sees of the cluster, and does to it.

use crate::access::{Action, Caller, Resource};
use crate::cluster::{Address, Cluster, LookupKind, Member, Status, name_of};
use crate::model::{Error, Result};

/// Shorter starts of an id could be mistaken for a host's name.
const SHORTEST_ID: usize = 6;

pub fn status(cluster: &Cluster, caller: &Caller) -> Result<Status> {
    caller.require(Action::Read, Resource::Server)?;
    Ok(cluster.status())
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
