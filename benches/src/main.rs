//! A load generator for servers that speak the Nacos client protocols. It checks every answer.

mod client;
mod compare;
mod floor;
mod report;
mod rows;
mod server;
mod soak;
mod stats;
mod storage;
mod wait;
mod wide;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

/// Measures servers that speak the Nacos client protocols, on loopback only.
#[derive(Parser)]
enum Command {
    /// Run the workloads against Nacre and a peer in turn, and print a Markdown table
    Compare(compare::Options),
    /// Run more workloads against Nacre, each at its usual size and at ten times that
    Wide(wide::Options),
    /// Keep three Nacre nodes under a steady mixed load, and judge whether their memory and disk stay flat
    Soak(soak::Options),
    /// Measure Nacre's start, backup, restore, disk use and memory with many configs
    Storage(storage::figures::Options),
    /// Cut the power under Nacre on a loop-mounted ext4, then fill that disk. Needs root
    DiskFaults(storage::faults::Options),
    /// The server that `compare --floor` starts
    #[command(hide = true)]
    Floor(floor::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Command::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let work = async {
        match command {
            Command::Compare(options) => compare::run(options).await,
            Command::Wide(options) => wide::run(options).await,
            Command::Soak(options) => soak::run(options).await,
            Command::Storage(options) => storage::figures::run(options).await,
            Command::DiskFaults(options) => storage::faults::run(options).await,
            Command::Floor(options) => floor::run(options).await,
        }
    };
    // Dropping the work ends its servers and removes their folders.
    tokio::select! {
        result = work => result,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}
