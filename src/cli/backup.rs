//! `nacre backup`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::client::{self, Remote, refused};
use super::progress;
use crate::admin::backup::{Inventory, Moment, stopped};
use crate::wire::typed::BackupRequest;
use crate::wire::typed::backup_request::At;
use crate::wire::typed::backups_client::BackupsClient;

const EXAMPLES: &str = "Examples:
  nacre backup monday.backup
  nacre backup before.backup --at 10m";

/// Save all that a server stores to a file, while it goes on serving
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Backup {
    /// The file to write. An existing one is replaced once the new one is verified
    file: PathBuf,
    /// Save the state as it was at an RFC 3339 time, or an age such as 10m ago
    #[arg(long, value_name = "TIME")]
    at: Option<Moment>,
    /// Read a stopped server's folder instead
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    data_dir: Option<PathBuf>,
    /// Save what is intact in a folder that is too damaged to start
    #[arg(long, requires = "data_dir", conflicts_with = "at")]
    salvage: bool,
    #[command(flatten)]
    remote: Remote,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let replaying = || progress::countdown("reading the folder");
        let inventory = match &self.data_dir {
            None => self.download()?,
            Some(dir) if self.salvage => salvage(dir, &self.file, replaying())?,
            Some(dir) => stopped::backup(dir, &self.file, self.at, replaying())?,
        };
        if self.json {
            return Ok(writeln!(stdout(), "{}", serde_json::to_string(&inventory)?)?);
        }
        Ok(writeln!(stdout(), "Backed up to {}: {inventory}", self.file.display())?)
    }

    fn download(&self) -> Result<Inventory> {
        let at = self.at.map(|at| match at {
            Moment::TimeMs(time_ms) => At::TimeMs(time_ms),
            Moment::Ago(age) => At::AgeMs(age.as_millis().try_into().unwrap_or(u64::MAX)),
        });
        let (runtime, bar) = (client::runtime()?, progress::bytes("backing up"));
        let mut client = BackupsClient::new(runtime.block_on(self.remote.connect())?);
        Inventory::save(&self.file, |out| {
            runtime.block_on(async {
                let mut replies =
                    client.backup(BackupRequest { at }).await.map_err(refused)?.into_inner();
                while let Some(reply) = replies.message().await.map_err(refused)? {
                    out.write_all(&reply.chunk)
                        .with_context(|| format!("cannot write {}", self.file.display()))?;
                    if reply.may_lag && bar.position() == 0 {
                        bar.suspend(|| {
                            eprintln!(
                                "warning: this node has no leader, and may lack the newest writes"
                            )
                        });
                    }
                    bar.inc(reply.chunk.len() as u64);
                    bar.set_length(reply.estimated_bytes.max(bar.position()));
                }
                Ok(())
            })
        })
    }
}

fn salvage(dir: &Path, file: &Path, progress: impl FnMut(u64)) -> Result<Inventory> {
    let (inventory, left_out) = stopped::salvage(dir, file, progress)?;
    match left_out {
        0 => {
            eprintln!("warning: no later log entry was found, but the damage may have hidden some")
        }
        _ => eprintln!(
            "warning: at least {left_out} later log entries are damaged or follow the damage, and are left out"
        ),
    }
    Ok(inventory)
}
