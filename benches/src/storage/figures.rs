//! The `storage` command: what starting, backing up, restoring and rebuilding cost as the data
//! grows.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use tokio::time::sleep;

use super::{Node, finish};
use crate::client::check::ConfigCheck;
use crate::client::data::{KIB, content};
use crate::client::grpc::Connection;
use crate::client::grpc_calls::{get_config, publish};
use crate::server::machine::{Cores, Usage, disk_bytes};
use crate::stats::percentile;
use crate::wait::within;

const CONNECTIONS: usize = 16;
const IN_FLIGHT: usize = 64;
/// The configs that are overwritten while latency is measured.
const HOT_CONFIGS: usize = 1000;
/// After a start, every this many configs one is read back.
const SAMPLE_STEP: usize = 97;

#[derive(clap::Args)]
pub struct Options {
    /// The Nacre executable
    #[arg(long, value_name = "PATH", default_value = "target/release/nacre")]
    nacre: PathBuf,
    /// The numbers of 1 KiB configs to measure with. Latency is measured with the first
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "100000,1000000")]
    configs: Vec<usize>,
}

type Figures = Vec<(&'static str, String)>;

pub async fn run(options: Options) -> Result<()> {
    let cores = Cores::claim()?;
    let mut columns = Vec::new();
    for &count in &options.configs {
        eprintln!("measuring with {count} configs");
        let mut node = Node::new(&options.nacre, Some(cores))?;
        let mut figures = measure(&mut node, cores, count).await?;
        if columns.is_empty() {
            figures.extend(
                within(Duration::from_secs(600), "measuring latency", latency(&node)).await?,
            );
        }
        columns.push(figures);
    }
    let heads: Vec<_> = options.configs.iter().map(|count| format!("{count} configs")).collect();
    println!("| | {} |\n|---|{}", heads.join(" | "), "---|".repeat(heads.len()));
    for (row, (name, _)) in columns.first().into_iter().flatten().enumerate() {
        let cells: Vec<_> =
            columns.iter().map(|column| column.get(row).map_or("", |(_, cell)| cell)).collect();
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}

/// Leaves a server running on a restored copy of the data.
async fn measure(node: &mut Node, cores: Cores, count: usize) -> Result<Figures> {
    let seconds = |time: Duration| format!("{:.2} s", time.as_secs_f64());
    let memory = |node: &Node| {
        Ok::<_, anyhow::Error>(format!("{:.0} MiB", Usage::of(&[node.id()?])?.resident_mib))
    };
    let size = |path: PathBuf| Ok::<_, anyhow::Error>(format!("{} MiB", disk_bytes(&path)? >> 20));
    let timed = async |node: &Node, args: &[&str]| {
        let started = Instant::now();
        finish(cores.spawn_server(&mut node.command(args))?)
            .await
            .map(|()| seconds(started.elapsed()))
    };
    let mut figures = Figures::new();

    node.start("data").await?;
    let started = Instant::now();
    for_each(node, 0..count, async |connection, key| {
        connection.call(&publish(&name(key), &content(KIB, key))).await
    })
    .await?;
    figures.push(("Publishing them all", seconds(started.elapsed())));
    figures.push(("Resident memory just after that", memory(node)?));
    node.end(SIGKILL)?;
    figures.push(("Start to ready after `kill -9`", seconds(node.start("data").await?)));
    node.end(SIGTERM)?;
    figures.push(("Start to ready after a clean stop", seconds(node.start("data").await?)));
    figures.push(("Resident memory after that start", memory(node)?));
    read_back(node, 0..count).await?;
    figures.push(("Resident memory after reading them all", memory(node)?));
    figures.push((
        "Backup",
        timed(node, &["backup", "backup", "--server", &node.address.to_string()]).await?,
    ));
    figures.push(("Size of the backup", size(node.path("backup"))?));
    node.end(SIGTERM)?;
    figures.push(("Size of the data folder", size(node.path("data"))?));

    fs::remove_dir_all(node.path("data/sled"))?;
    figures.push(("Start to ready with sled deleted", seconds(node.start("data").await?)));
    read_back(node, (0..count).step_by(SAMPLE_STEP)).await?;
    node.end(SIGKILL)?;
    fs::remove_dir_all(node.path("data"))?;
    figures.push((
        "Offline restore",
        timed(node, &["restore", "backup", "--data-dir", "data"]).await?,
    ));
    node.start("data").await?;
    read_back(node, (0..count).step_by(SAMPLE_STEP)).await?;
    Ok(figures)
}

#[derive(Clone, Copy)]
enum Phase {
    Quiet,
    Snapshot,
    Backup,
}

/// Publishes at full speed, and files each latency under what the server was doing as it ended.
async fn latency(node: &Node) -> Result<Figures> {
    let (phase, latencies) =
        (Cell::new(Some(Phase::Quiet)), RefCell::new([const { Vec::new() }; 3]));
    let versions = (1..).take_while(|_| phase.get().is_some());
    let load = for_each(node, versions, async |connection, version| {
        let (call, sent) =
            (publish(&name(version % HOT_CONFIGS), &content(KIB, version)), Instant::now());
        connection.call(&call).await?;
        if let Some(phase) = phase.get() {
            latencies.borrow_mut()[phase as usize].push(sent.elapsed().as_secs_f64() * 1000.0);
        }
        Ok(())
    });
    let direct = async {
        for (current, lasts_while) in [(Phase::Quiet, false), (Phase::Snapshot, true)] {
            phase.set(Some(current));
            while is_writing_snapshot(node)? == lasts_while {
                sleep(Duration::from_millis(2)).await;
            }
        }
        phase.set(Some(Phase::Backup));
        // The client shares the generator's core, and must not add to the latencies from there.
        let mut backup = std::process::Command::new("chrt");
        backup.args(["--idle", "0"]).arg(&node.program).args([
            "backup",
            "backup",
            "--server",
            &node.address.to_string(),
        ]);
        finish(backup.current_dir(&node.folder).stdout(std::process::Stdio::null()).spawn()?)
            .await?;
        phase.set(None);
        Ok(())
    };
    tokio::try_join!(load, direct)?;
    let names = ["Publish p99", "Publish p99 during a snapshot", "Publish p99 during a backup"];
    let p99 = |values: Vec<f64>| percentile(&values, 99).context("a phase saw no publish");
    names
        .into_iter()
        .zip(latencies.take())
        .map(|(name, values)| Ok((name, format!("{:.1} ms", p99(values)?))))
        .collect()
}

fn is_writing_snapshot(node: &Node) -> Result<bool> {
    let files = fs::read_dir(node.path("data/snapshots"))?.collect::<Result<Vec<_>, _>>()?;
    Ok(files.iter().any(|file| file.path().extension().is_some_and(|extension| extension == "tmp")))
}

fn name(key: usize) -> String {
    format!("service-{key}.properties")
}

async fn read_back(node: &Node, keys: impl Iterator<Item = usize>) -> Result<()> {
    for_each(node, keys, async |connection, key| {
        connection
            .expect_config(&get_config(&name(key)), &ConfigCheck::new(content(KIB, key)))
            .await
    })
    .await
}

/// A closed loop over some numbers.
async fn for_each(
    node: &Node,
    numbers: impl Iterator<Item = usize>,
    operation: impl AsyncFn(&Connection, usize) -> Result<()>,
) -> Result<()> {
    let (connections, numbers) = (node.connect(CONNECTIONS).await?, RefCell::new(numbers));
    let next = || numbers.borrow_mut().next();
    let workers = connections.iter().cycle().take(IN_FLIGHT).map(async |connection| {
        while let Some(number) = next() {
            operation(connection, number).await?;
        }
        Ok(())
    });
    try_join_all(workers).await.map(drop)
}
