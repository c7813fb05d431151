//! `nacre config`.

mod apply;
mod diff;
mod gray;
mod put;
mod read;
mod source;
mod transfer;

use anyhow::{Result, ensure};

use super::client::{self, Connection, Remote, refused};
use super::print::Output;
use super::scope::Scope;
use crate::model::ConfigKey;
use crate::wire::typed::configs_client::ConfigsClient;
use crate::wire::typed::get_config_request::Version as Wanted;
use crate::wire::typed::{self as wire, GetConfigRequest, RemoveConfigRequest, RollBackRequest};

const EXAMPLES: &str = "Examples:
  nacre config put app.yaml app.yaml --group SHOP
  nacre config get app.yaml --group SHOP > app.yaml
  nacre config history app.yaml --group SHOP
  nacre config rollback app.yaml 12 --group SHOP
  nacre config apply configs/ --namespace dev --dry-run";

/// Read, publish and compare configs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Config {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Action {
    Get(read::Get),
    Put(put::Put),
    /// Delete a config. Its history stays, so rollback can bring it back
    Rm {
        /// The data id
        id: String,
    },
    List(read::List),
    /// List a config's versions, newest first
    History {
        /// The data id
        id: String,
    },
    Diff(diff::Diff),
    /// Publish an earlier version again
    Rollback {
        /// The data id
        id: String,
        /// As history shows it
        revision: u64,
    },
    /// Print a config now and after each change, until interrupted
    Watch {
        /// The data id
        id: String,
    },
    Apply(apply::Apply),
    Export(transfer::Export),
    Import(transfer::Import),
    /// List, promote or stop gray versions, which `put` starts
    #[command(subcommand)]
    Gray(gray::Gray),
}

/// What the actions work with.
struct Session {
    connection: Connection,
    client: ConfigsClient<Connection>,
    scope: Scope,
    output: Output,
}

impl Config {
    pub fn run(self) -> Result<()> {
        let Self { action, scope, output, remote } = self;
        client::runtime()?.block_on(async {
            let connection = remote.connect().await?;
            let client = ConfigsClient::new(connection.clone());
            let client = client.max_decoding_message_size(usize::MAX);
            let session = &mut Session { connection, client, scope, output };
            match action {
                Action::Get(get) => get.run(session).await,
                Action::Put(put) => put.run(session).await,
                Action::Rm { id } => session.remove(&id).await,
                Action::List(list) => list.run(session).await,
                Action::History { id } => read::history(session, &id).await,
                Action::Diff(diff) => diff.run(session).await,
                Action::Rollback { id, revision } => session.roll_back(&id, revision).await,
                Action::Watch { id } => read::watch(session, &id).await,
                Action::Apply(apply) => apply.run(session).await,
                Action::Export(export) => export.run(session).await,
                Action::Import(import) => import.run(session).await,
                Action::Gray(gray) => gray.run(session).await,
            }
        })
    }
}

impl Session {
    /// The main version, unless a revision is given.
    async fn get(&mut self, key: &ConfigKey, revision: Option<u64>) -> tonic::Result<wire::Config> {
        let version = Some(revision.map_or(Wanted::Main(true), Wanted::Revision));
        Ok(self.client.get(GetConfigRequest { key: Some(key.into()), version }).await?.into_inner())
    }

    async fn remove(&mut self, id: &str) -> Result<()> {
        let key = self.scope.config(id)?;
        let request = RemoveConfigRequest { key: Some((&key).into()), expected_revision: None };
        let changed = self.client.remove(request).await.map_err(refused)?.get_ref().changed;
        ensure!(changed, "config {key} does not exist; check --namespace and --group");
        self.output.outcome(true, format_args!("Deleted {key}"))
    }

    async fn roll_back(&mut self, id: &str, revision: u64) -> Result<()> {
        let key = self.scope.config(id)?;
        let request =
            RollBackRequest { key: Some((&key).into()), revision, expected_revision: None };
        match self.client.roll_back(request).await.map_err(refused)?.get_ref().changed {
            true => self.output.outcome(true, format_args!("Rolled {key} back to {revision}")),
            false => self.output.outcome(false, format_args!("{key} is already as at {revision}")),
        }
    }
}
