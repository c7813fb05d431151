//! `nacre restore`.

use std::io::{self, Read, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tonic::Streaming;

use super::client::{self, Remote, refused};
use super::progress;
use crate::admin::backup::{Inventory, stopped};
use crate::wire::typed::backups_client::BackupsClient;
use crate::wire::typed::change::Action;
use crate::wire::typed::restore_request::{Confirm, Start, Step as Ask};
use crate::wire::typed::restore_response::Step as Told;
use crate::wire::typed::{CHUNK_BYTES, Change, RestoreRequest, RestoreResponse};

/// Beyond this many changes of one sort, only `--dry-run` lists them all.
const MOST_LISTED: usize = 20;
const ACTIONS: [(Action, &str); 3] =
    [(Action::Add, "add"), (Action::Change, "change"), (Action::Delete, "delete")];

const EXAMPLES: &str = "Examples:
  nacre restore monday.backup --namespace prod --dry-run
  nacre restore monday.backup --data-dir new-data";

/// Restore a backup into a running server, or into an empty folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Restore {
    /// A backup or a snapshot
    file: PathBuf,
    /// Fill this new or empty folder instead, as a new cluster of one node
    #[arg(long, value_name = "DIR", conflicts_with_all = ["server", "namespace", "prune", "dry_run"])]
    data_dir: Option<PathBuf>,
    /// Restore only this namespace
    #[arg(long, value_name = "NS")]
    namespace: Option<String>,
    /// Also delete what the backup does not hold
    #[arg(long)]
    prune: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    remote: Remote,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Restore {
    pub fn run(self) -> Result<()> {
        let inventory = Inventory::of(progress::read("verifying", &self.file)?.0, &self.file)?;
        match &self.data_dir {
            Some(dir) => self.fill(dir, &inventory),
            None => client::runtime()?.block_on(self.write_to_server()),
        }
    }

    fn fill(&self, dir: &Path, inventory: &Inventory) -> Result<()> {
        stopped::restore(dir, progress::read("restoring", &self.file)?.0, &self.file)?;
        if self.json {
            return Ok(writeln!(stdout(), "{}", serde_json::to_string(inventory)?)?);
        }
        Ok(writeln!(stdout(), "Restored into {}: {inventory}", dir.display())?)
    }

    async fn write_to_server(&self) -> Result<()> {
        let mut client = BackupsClient::new(self.remote.connect().await?);
        let (asks, mut queue) = mpsc::channel(2);
        let requests = futures_util::stream::poll_fn(move |cx| {
            queue.poll_recv(cx).map(|step| step.map(|step| RestoreRequest { step: Some(step) }))
        });
        let mut replies = client.restore(requests).await.map_err(refused)?.into_inner();
        let (file, bytes) = progress::read("sending", &self.file)?;
        let start = Start { bytes, namespace: self.namespace.clone(), prune: self.prune };
        let sender = asks.clone();
        let sending = async { Ok(spawn_blocking(move || send(&sender, start, file)).await??) };
        let ((), (changes, kept)) = tokio::try_join!(sending, read_plan(&mut replies))?;

        if !self.json {
            self.list(&changes, kept)?;
        }
        if !self.dry_run && !changes.is_empty() {
            ensure!(
                self.yes || spawn_blocking(confirmed).await??,
                "nothing was changed; answer y, or pass --yes"
            );
            // If the server has gone, its replies say why.
            _ = asks.send(Ask::Confirm(Confirm {})).await;
            follow(&mut replies, changes.len() as u64).await?;
        }
        self.sum_up(&changes, kept)
    }

    fn list(&self, changes: &[Change], kept: u64) -> Result<()> {
        let (mut out, most) =
            (stdout().lock(), if self.dry_run { usize::MAX } else { MOST_LISTED });
        for (action, verb) in ACTIONS {
            let mut these = changes.iter().filter(|change| change.action() == action);
            for Change { kind, name, .. } in these.by_ref().take(most) {
                writeln!(out, "{verb:<6} {kind} {name}")?;
            }
            if let more @ 1.. = these.count() {
                writeln!(out, "{verb:<6} {more} more, which --dry-run lists")?;
            }
        }
        if kept > 0 {
            writeln!(out, "keep   {kept} that the backup does not hold, which --prune deletes")?;
        }
        Ok(())
    }

    fn sum_up(&self, changes: &[Change], kept: u64) -> Result<()> {
        let of = |action| changes.iter().filter(move |change| change.action() == action);
        let [added, changed, deleted] = ACTIONS.map(|(action, _)| of(action).count());
        let summary = if self.json {
            let [add, change, delete] = ACTIONS.map(|(action, _)| {
                of(action).map(|it| json!({ "kind": it.kind, "name": it.name })).collect::<Vec<_>>()
            });
            json!({ "dry_run": self.dry_run, "add": add, "change": change, "delete": delete, "kept": kept }).to_string()
        } else if changes.is_empty() {
            "Nothing to restore: the server has all that the backup holds".to_owned()
        } else if self.dry_run {
            format!("Would add {added}, change {changed} and delete {deleted}; nothing was changed")
        } else {
            format!("Restored: {added} added, {changed} changed, {deleted} deleted")
        };
        Ok(writeln!(stdout(), "{summary}")?)
    }
}

/// Ends early and quietly if the server stops listening, since its replies then say why.
fn send(asks: &mpsc::Sender<Ask>, start: Start, mut file: impl Read) -> io::Result<()> {
    let mut next = Ask::Start(start);
    while asks.blocking_send(next).is_ok() {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        if file.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? == 0 {
            break;
        }
        next = Ask::Chunk(chunk.into());
    }
    Ok(())
}

async fn next(replies: &mut Streaming<RestoreResponse>) -> Result<Told> {
    let reply = replies.message().await.map_err(refused)?;
    reply.and_then(|reply| reply.step).context("the server ended the restore early")
}

async fn read_plan(replies: &mut Streaming<RestoreResponse>) -> Result<(Vec<Change>, u64)> {
    let mut changes = Vec::new();
    loop {
        match next(replies).await? {
            Told::Changes(some) => changes.extend(some.changes),
            Told::Plan(plan) => return Ok((changes, plan.kept)),
            Told::Done(_) => bail!("the server began without confirmation"),
        }
    }
}

async fn follow(replies: &mut Streaming<RestoreResponse>, total: u64) -> Result<()> {
    let bar = progress::steps("restoring");
    bar.set_length(total);
    while bar.position() < total {
        let stopped = || {
            format!("stopped after {} of {total} changes; it is safe to run again", bar.position())
        };
        if let Told::Done(done) = next(replies).await.with_context(stopped)? {
            bar.set_position(done);
        }
    }
    Ok(())
}

fn confirmed() -> io::Result<bool> {
    eprint!("Make these changes? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
