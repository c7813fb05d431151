//! The `soak` command: three nodes under a steady mixed load, whose memory and disk must level off.

mod configs;
mod gauges;
mod naming;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::client::Address;
use crate::server::machine::Cores;
use crate::server::{Program, Server, Setup, locate};
use crate::wait::{PATIENCE, eventually, within};
use gauges::Gauges;

/// By default these would take days of this load to reach, and grow by design until then.
const BOUNDS: &[(&str, &str)] = &[
    ("NACRE_HISTORY_VERSIONS", "10"),
    ("NACRE_AUDIT_RECORDS", "2000"),
    ("NACRE_SNAPSHOT_AFTER", "8 MiB"),
    ("NACRE_REWIND_SIZE", "32 MiB"),
];
/// Longer than an instance outlives its last heartbeat.
const TIME_TO_AGREE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    /// The Nacre executable
    #[arg(long, value_name = "PATH", default_value = "target/release/nacre")]
    nacre: PathBuf,
    /// How long the load lasts. The bounds are reached after about five minutes, which should be under a third of it
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=1440))]
    minutes: u64,
}

/// What all clients share.
struct Load {
    nodes: Vec<Address>,
    /// Afterwards clients only read, follow and beat, so that the nodes can be compared.
    is_changing: Cell<bool>,
    operations: Cell<usize>,
}

impl Load {
    /// The nodes in turn.
    fn node(&self, number: usize) -> Address {
        self.nodes[number % self.nodes.len()]
    }

    /// Takes step 0, 1 and so on, at most `rate` a second, until one fails.
    async fn repeat(
        &self,
        what: &str,
        rate: u32,
        mut step: impl AsyncFnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let mut ticks = interval(Duration::from_secs(1) / rate);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        for number in 0.. {
            ticks.tick().await;
            within(PATIENCE, what, step(number)).await?;
            self.operations.update(|count| count + 1);
        }
        Ok(())
    }
}

pub async fn run(options: Options) -> Result<()> {
    let program = Program::Nacre(locate(&options.nacre)?);
    let cores = Cores { shared: true, ..Cores::claim()? };
    let setup = Setup { variables: BOUNDS, ..Setup::default() };
    let mut server = Server::start_with(&program, 3, cores, setup).await.context("starting")?;
    let load =
        Load { nodes: server.addresses(), is_changing: Cell::new(true), operations: Cell::new(0) };
    let (configs, naming) = (configs::Clients::new(&load), naming::Clients::new(&load));
    let mut gauges = Gauges::new(&server);
    let direct = async {
        gauges.watch(Duration::from_mins(options.minutes)).await?;
        load.is_changing.set(false);
        sleep(Duration::from_secs(1)).await;
        let agree = async || configs.ensure_agreed().await.and(naming.ensure_agreed().await);
        eventually(TIME_TO_AGREE, agree).await.context("comparing the nodes")
    };
    let outcome = tokio::select! {
        failure = configs.run() => failure,
        failure = naming.run() => failure,
        outcome = direct => outcome,
    };
    // A crash explains more than the broken connection that it causes.
    server.ensure_sound().and(outcome)?;

    let (table, is_flat) = gauges.table();
    let bounds = Vec::from_iter(BOUNDS.iter().map(|(name, value)| format!("`{name}={value}`")));
    println!(
        "{table}\nMinutes: {}. Steps of load: {}, none of which failed. At the end every node, listener and \
         subscriber had exactly what was written. History, the audit trail and the log grow by design until their \
         bounds, so those were lowered to be reached within five minutes: {}.",
        options.minutes,
        load.operations.get(),
        bounds.join(", ")
    );
    ensure!(is_flat, "something grew");
    Ok(())
}
