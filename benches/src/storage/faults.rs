//! The `disk-faults` command: the real server on a loop-mounted ext4 that loses power and fills up.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::{join_all, try_join_all};
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use tokio::time::sleep;

use super::{Node, finish};
use crate::client::check::ConfigCheck;
use crate::client::data::content;
use crate::client::grpc::Connection;
use crate::client::grpc_calls::{get_config, publish};
use crate::wait::{PATIENCE, eventually, spread, within};

const DISK_BYTES: u64 = 1 << 30;
const DATA: &str = "disk/data";
const WRITERS: usize = 16;
const CONFIGS_A_WRITER: usize = 20;
/// Long enough for the server to start a snapshot in most rounds.
const LONGEST_RUN: Duration = Duration::from_millis(1200);
/// So that cuts meet checkpoints, snapshots and purges too.
const RESTLESS: [(&str, &str); 3] =
    [("NACRE_SNAPSHOT_AFTER", "1"), ("NACRE_REWIND_WINDOW", "0s"), ("NACRE_HISTORY_VERSIONS", "5")];

#[derive(clap::Args)]
pub struct Options {
    /// The Nacre executable
    #[arg(long, value_name = "PATH", default_value = "target/release/nacre")]
    nacre: PathBuf,
    /// How many times to cut the power
    #[arg(long, value_name = "N", default_value_t = 100)]
    cuts: usize,
    /// Decides the moments of the cuts
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u16,
}

pub async fn run(options: Options) -> Result<()> {
    let mut rig = Rig::new(Node::new(&options.nacre, None)?)?;
    let (ledger, mut rebuilds, mut torn) = (Ledger::default(), 0, 0);
    println!("seed {}", options.seed);
    rig.node.start(DATA).await?;
    for cut in 1..=options.cuts {
        let connections = rig.node.connect(WRITERS).await?;
        let power = async {
            sleep(LONGEST_RUN.mul_f64(spread(cut + 1000 * usize::from(options.seed)))).await;
            rig.cut_power().await
        };
        tokio::join!(ledger.write_until_refused(&connections), power).1?;
        rig.mount()?;
        rig.node.start(DATA).await.with_context(|| format!("after cut {cut}"))?;
        ledger.check(&rig.node).await.with_context(|| format!("after cut {cut}"))?;
        rebuilds += usize::from(rig.node.log()?.contains("rebuilt sled"));
        torn += usize::from(rig.node.log()?.contains("unfinished write"));
        eprint!("\r{cut} cuts");
    }
    eprintln!();
    println!(
        "{} power cuts lost none of {} acknowledged writes; {rebuilds} starts rebuilt sled, and {torn} cut a torn tail",
        options.cuts,
        ledger.acknowledged()
    );
    fill_the_disk(&mut rig.node, &ledger).await.context("with a full disk")?;
    println!(
        "a full disk refused writes and served reads, also after a restart, and writes resumed unaided"
    );
    rig.node.end(SIGTERM)?;
    finish(rig.node.command(&["verify", "--data-dir", DATA]).spawn()?).await
}

/// Fills the disk to the last byte under a server that is writing.
async fn fill_the_disk(node: &mut Node, ledger: &Ledger) -> Result<()> {
    let (connections, path) = (node.connect(WRITERS).await?, node.path("disk/ballast"));
    let fill = || {
        let path = path.clone();
        tokio::task::spawn_blocking(move || {
            let mut ballast = File::options().create(true).append(true).open(path)?;
            loop {
                match ballast.write_all(&[1; 4096]) {
                    Err(error) if error.kind() == io::ErrorKind::StorageFull => {
                        return ballast.sync_all();
                    }
                    other => other?,
                }
            }
        })
    };
    let filling = fill();
    let writing = within(PATIENCE * 3, "writing", async {
        Ok(ledger.write_until_refused(&connections).await)
    });
    let refusals = writing.await?;
    filling.await??;
    if let Some(other) = refusals.iter().find(|refusal| !format!("{refusal:#}").contains("disk")) {
        bail!("a refusal does not name its cause: {other:#}");
    }
    ledger.check(node).await?;
    node.end(SIGKILL)?;
    fill().await??;
    node.start(DATA).await?;
    ledger.check(node).await?;
    fs::remove_file(path)?;
    let connection = node.connect(1).await?.remove(0);
    eventually(PATIENCE, async || connection.call(&publish("resumed", "1")).await).await?;
    ledger.check(node).await
}

/// How many of each writer's writes are known to be stored. A writer takes its configs in turn.
#[derive(Default)]
struct Ledger([Cell<usize>; WRITERS]);

impl Ledger {
    fn acknowledged(&self) -> usize {
        self.0.iter().map(Cell::get).sum()
    }

    async fn write_until_refused(&self, connections: &[Connection]) -> Vec<anyhow::Error> {
        let writers = connections.iter().zip(&self.0).enumerate().map(
            async |(writer, (connection, count))| {
                loop {
                    let (name, content) = write(writer, count.get());
                    match connection.call(&publish(&name, &content)).await {
                        Ok(()) => count.set(count.get() + 1),
                        Err(error) => return error,
                    }
                }
            },
        );
        join_all(writers).await
    }

    /// Every config has its last acknowledged content, or that of the write that was in flight.
    async fn check(&self, node: &Node) -> Result<()> {
        let connection = node.connect(1).await?.remove(0);
        let holds = async |(name, content): (String, String)| {
            connection
                .expect_config(&get_config(&name), &ConfigCheck::new(content))
                .await
                .context(name)
        };
        let writers = self.0.iter().map(Cell::get).enumerate().map(async |(writer, count)| {
            for number in count.saturating_sub(CONFIGS_A_WRITER)..count {
                let in_flight =
                    number + CONFIGS_A_WRITER == count && holds(write(writer, count)).await.is_ok();
                if !in_flight {
                    holds(write(writer, number)).await.context("an acknowledged write is lost")?;
                }
            }
            Ok(())
        });
        try_join_all(writers).await.map(drop)
    }
}

/// The config and the content of a writer's write. One writer's contents are large.
fn write(writer: usize, number: usize) -> (String, String) {
    let size = if writer == 0 { 40_000 } else { 100 * writer };
    (format!("writer-{writer}-{}", number % CONFIGS_A_WRITER), content(size, number))
}

/// A server, and a disk image of its own that is mounted inside its folder.
struct Rig {
    node: Node,
    is_mounted: bool,
}

impl Rig {
    fn new(mut node: Node) -> Result<Self> {
        node.variables = RESTLESS.to_vec();
        File::create(node.path("image"))?.set_len(DISK_BYTES)?;
        fs::create_dir(node.path("disk"))?;
        let mut rig = Self { node, is_mounted: false };
        rig.run("mkfs.ext4", &["-q", "-m", "0", "image"])?;
        rig.mount()?;
        Ok(rig)
    }

    fn mount(&mut self) -> Result<()> {
        self.run("mount", &["-o", "loop", "image", "disk"]).map(|()| self.is_mounted = true)
    }

    fn unmount(&mut self) -> Result<()> {
        self.run("umount", &["disk"]).map(|()| self.is_mounted = false)
    }

    /// Shutting the file system down without flushing its journal drops all that was not synced.
    async fn cut_power(&mut self) -> Result<()> {
        finish(self.spawn("xfs_io", &["-x", "-c", "shutdown", "disk"])?).await?;
        ensure!(File::create(self.node.path("disk/probe")).is_err(), "the disk is still alive");
        self.node.end(SIGKILL)?;
        self.unmount()
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        ensure!(self.spawn(program, args)?.wait()?.success(), "{program} failed; this needs root");
        Ok(())
    }

    fn spawn(&self, program: &str, args: &[&str]) -> Result<Child> {
        let child = Command::new(program).args(args).current_dir(&self.node.folder).spawn();
        child.with_context(|| format!("starting {program}"))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if self.is_mounted
            && let Err(error) = self.node.end(SIGKILL).and_then(|()| self.unmount())
        {
            eprintln!("could not unmount the disk: {error:#}");
        }
    }
}
