//! `nacre cluster`.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::client::{self, Remote, refused};
use super::print;
use crate::wire::typed::cluster_client::ClusterClient;
use crate::wire::typed::{ClusterStatusRequest, ClusterStatusResponse, Node, RemoveNodeRequest};

const HEADINGS: [&str; 8] =
    ["NODE", "ADDRESS", "STATE", "ROLE", "LAG", "INSTANCES", "CONNECTIONS", "VERSION"];

const EXAMPLES: &str = "Examples:
  nacre cluster status --server 10.0.0.1:8848
  nacre cluster remove 10.0.0.3:8848";

/// See how a cluster is doing, or take a node out of it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cluster {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the nodes, and what is wrong. Exits with 1 if writes have stopped
    Status(Options),
    /// Take a node out for good. Stop it, or take it off the list of members, first
    Remove {
        /// Its address, or the start of its id
        node: String,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
struct Options {
    #[command(flatten)]
    remote: Remote,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Cluster {
    pub fn run(self) -> Result<()> {
        client::runtime()?.block_on(async {
            match self.action {
                Action::Status(options) => status(options).await,
                Action::Remove { node, options } => remove(node, options).await,
            }
        })
    }
}

async fn status(options: Options) -> Result<()> {
    let mut client = ClusterClient::new(options.remote.connect().await?);
    let status = client.status(ClusterStatusRequest {}).await.map_err(refused)?.into_inner();
    let text = if options.json { as_json(&status).to_string() } else { in_words(&status) };
    writeln!(stdout(), "{text}")?;
    ensure!(status.spare_voters.is_some(), "the cluster takes no writes through this node");
    Ok(())
}

async fn remove(node: String, options: Options) -> Result<()> {
    let mut client = ClusterClient::new(options.remote.connect().await?);
    let id = client.remove(RemoveNodeRequest { node }).await.map_err(refused)?.into_inner().id;
    let text = if options.json {
        json!({ "removed": id }).to_string()
    } else {
        format!("Removed node {id}")
    };
    Ok(writeln!(stdout(), "{text}")?)
}

fn as_json(status: &ClusterStatusResponse) -> Value {
    let describe = |node: &Node| {
        json!({
            "id": node.id, "address": node.address, "state": node.state, "role": node.role, "lag": node.lag,
            "instances": node.instances, "connections": node.connections, "version": node.version,
        })
    };
    json!({
        "cluster_id": status.cluster_id,
        "lookup": status.lookup,
        "nodes": status.nodes.iter().map(describe).collect::<Value>(),
        "spare_voters": status.spare_voters,
        "problems": status.problems,
    })
}

fn in_words(status: &ClusterStatusResponse) -> String {
    let mut lines = vec![match &status.lookup {
        Some(lookup) => format!("Cluster {}, with its members from {lookup}\n", status.cluster_id),
        None => "A standalone node\n".to_owned(),
    }];
    lines.push(table(&status.nodes));
    lines.push(String::new());
    lines.extend(status.problems.iter().map(|problem| format!("Problem: {problem}")));
    let verdict = if status.problems.is_empty() { "All is well. " } else { "" };
    lines.extend(status.spare_voters.map(|spare| match spare {
        0 => format!("{verdict}Writes stop if a node fails."),
        1 => format!("{verdict}Writes go on if one more node fails."),
        _ => format!("{verdict}Writes go on if {spare} more nodes fail."),
    }));
    lines.join("\n")
}

fn table(nodes: &[Node]) -> String {
    let row = |node: &Node| {
        let [lag, instances, connections] = [node.lag, node.instances, node.connections]
            .map(|count| count.map(|count| count.to_string()));
        let Node { id, address, state, role, version, .. } = node.clone();
        [Some(id), address, Some(state), Some(role), lag, instances, connections, Some(version)]
            .map(Option::unwrap_or_default)
    };
    print::table(HEADINGS, nodes.iter().map(row))
}
