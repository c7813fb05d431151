//! `nacre namespace`.

use anyhow::Result;

use super::client::{self, Remote, all, refused};
use super::print::Output;
use crate::wire::typed::namespaces_client::NamespacesClient;
use crate::wire::typed::{
    ListNamespacesRequest, NamespaceRequest, NamespaceSummary, RemoveNamespaceRequest,
};

const EXAMPLES: &str = "Examples:
  nacre namespace add dev --name Development
  nacre namespace list";

/// List, add, describe or remove namespaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Namespace {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the namespaces
    List,
    /// Add a namespace
    #[command(alias = "create")]
    Add(Described),
    /// Change a namespace's name or description
    Set(Described),
    /// Remove a namespace that holds nothing
    Rm { id: String },
}

#[derive(clap::Args)]
struct Described {
    /// What clients use
    id: String,
    /// A name for people
    #[arg(long)]
    name: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl Namespace {
    pub fn run(self) -> Result<()> {
        let Self { action, output, remote } = self;
        let request =
            |Described { id, name, description }| NamespaceRequest { id, name, description };
        client::runtime()?.block_on(async {
            let mut client = NamespacesClient::new(remote.connect().await?);
            let (words, reply) = match action {
                Action::List => {
                    let namespaces = all(client.list(ListNamespacesRequest {}).await).await?;
                    return output.list(&namespaces, ["ID", "NAME", "CONFIGS", "DESCRIPTION"], row);
                }
                Action::Add(new) => {
                    (format!("Added namespace {}", new.id), client.create(request(new)).await)
                }
                Action::Set(new) => {
                    (format!("Changed namespace {}", new.id), client.update(request(new)).await)
                }
                Action::Rm { id } => (
                    format!("Removed namespace {id}"),
                    client.remove(RemoveNamespaceRequest { id }).await,
                ),
            };
            reply.map_err(refused)?;
            output.outcome(true, words)
        })
    }
}

fn row(summary: &NamespaceSummary) -> [String; 4] {
    let NamespaceSummary { id, name, description, configs } = summary.clone();
    [id, name, configs.to_string(), description]
}
