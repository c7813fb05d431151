//! The `compare` command: every row on each server in turn.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use crate::client::Address;
use crate::floor;
use crate::report::{self, Outcome};
use crate::rows::{Needs, ROWS, Row, Run, Sample};
use crate::server::machine::Cores;
use crate::server::{Program, Server, locate, prove_storing, random};
use crate::wait::within;

/// What a run may take for setting up and reading back, besides its measuring.
const RUN_ALLOWANCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Options {
    /// The Nacre executable [default: `nacre` beside this program, if it is there]
    #[arg(long, value_name = "PATH")]
    nacre: Option<PathBuf>,
    /// The r-nacos executable
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// The loopback HTTP address of a running, disposable server to use as the peer
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "peer")]
    peer_address: Option<Address>,
    /// That server's process id, without which its CPU and memory are not reported
    #[arg(long, value_name = "PID", requires = "peer_address")]
    peer_pid: Option<u32>,
    /// Run each row on that server for this long first, unmeasured, as a JVM needs
    #[arg(long, value_name = "S", requires = "peer_address", value_parser = parse_seconds)]
    warm_up: Option<Duration>,
    /// Also measure a bare server on the same libraries, in the rows that it can pass
    #[arg(long)]
    floor: bool,
    /// Run only these rows
    #[arg(long, value_name = "ROW,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name)))]
    only: Vec<String>,
    /// How many times each server runs each row
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// How long each run measures
    #[arg(long, value_name = "S", default_value = "1.5", value_parser = parse_seconds)]
    seconds: Duration,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=600.0).contains(seconds));
    Ok(Duration::from_secs_f64(seconds.context("expected a number from 0.1 to 600")?))
}

enum Contender {
    /// Started afresh for every run.
    Launched(Program),
    Running {
        address: Address,
        process: Option<u32>,
    },
}

impl Contender {
    fn can_run(&self, row: &Row) -> bool {
        match self {
            Self::Launched(Program::Floor(_)) => floor::ROWS.contains(&row.name),
            Self::Launched(_) => true,
            Self::Running { .. } => row.needs == Needs::AnyServer,
        }
    }

    async fn measure(&self, row: &Row, duration: Duration, cores: Cores) -> Result<Sample> {
        let measure = async |nodes, processes, start_time| {
            let run = Run { nodes, processes, start_time, duration, crowd: 1, id: random() as u32 };
            within(RUN_ALLOWANCE + duration * 2, "measuring", (row.measure)(&run)).await
        };
        match self {
            Self::Launched(program) => {
                let size = if row.needs == Needs::FreshCluster { 3 } else { 1 };
                let mut server = Server::start(program, size, cores).await.context("starting")?;
                let sample =
                    measure(server.addresses(), server.process_ids(), Some(server.start_time))
                        .await;
                // A crash explains more than the broken connection that it causes.
                server.ensure_sound().and(sample)
            }
            Self::Running { address, process } => {
                measure(vec![*address], Vec::from_iter(*process), None).await
            }
        }
    }
}

pub async fn run(options: Options) -> Result<()> {
    let floor = options.floor.then_some(Contender::Launched(Program::Floor(env::current_exe()?)));
    let contenders =
        [("Nacre", nacre(&options)?), ("the peer", peer(&options).await?), ("the floor", floor)];
    ensure!(
        contenders.iter().any(|(_, contender)| contender.is_some()),
        "nothing to measure: run `cargo build --release` first, or give --nacre, --peer or --peer-address"
    );
    let cores = Cores::claim()?;
    let (mut table, mut floor_table) = (String::new(), String::new());
    let mut failures = Vec::new();
    for row in ROWS
        .iter()
        .filter(|row| options.only.is_empty() || options.only.iter().any(|name| name == row.name))
    {
        let mut outcomes = <[Outcome; 3]>::default();
        for round in 1..=options.rounds {
            for ((name, contender), outcome) in contenders.iter().zip(&mut outcomes) {
                let Some(contender) = contender else { continue };
                if outcome.failure.is_some() || !contender.can_run(row) {
                    continue;
                }
                let measuring = async {
                    if let (Contender::Running { .. }, Some(time), 1) =
                        (contender, options.warm_up, round)
                    {
                        contender.measure(row, time, cores).await.context("warming up")?;
                    }
                    contender.measure(row, options.seconds, cores).await
                };
                match measuring.await {
                    Ok(sample) => {
                        eprintln!(
                            "{} on {name}, round {round}: {}",
                            row.name,
                            report::summary(&sample)
                        );
                        outcome.samples.push(sample);
                    }
                    Err(error) => {
                        let failure = format!("`{}` failed on {name}: {error:#}", row.name)
                            .replace('\n', " ");
                        eprintln!("{failure}");
                        failures.push(failure.clone());
                        outcome.failure = Some(failure);
                    }
                }
            }
        }
        table += &report::lines(row, &outcomes[0], &outcomes[1]);
        if !outcomes[2].samples.is_empty() {
            floor_table += &report::lines(row, &outcomes[2], &outcomes[1]);
        }
    }
    println!("{}\n{table}", report::header("Nacre"));
    if !floor_table.is_empty() {
        println!("{}\n{floor_table}", report::header("Floor"));
    }
    println!("{}", method(&options, cores)?);
    for failure in &failures {
        println!("\n- {failure}");
    }
    ensure!(failures.is_empty(), "some rows failed");
    Ok(())
}

fn nacre(options: &Options) -> Result<Option<Contender>> {
    let beside = Some(env::current_exe()?.with_file_name("nacre")).filter(|path| path.is_file());
    let Some(path) = options.nacre.clone().or(beside) else { return Ok(None) };
    eprintln!("Nacre is {}", path.display());
    Ok(Some(Contender::Launched(Program::Nacre(locate(&path)?))))
}

async fn peer(options: &Options) -> Result<Option<Contender>> {
    if let Some(address) = options.peer_address {
        prove_storing(address)
            .await
            .with_context(|| format!("the server at {address} stores nothing"))?;
        return Ok(Some(Contender::Running { address, process: options.peer_pid }));
    }
    options
        .peer
        .as_deref()
        .map(|path| Ok(Contender::Launched(Program::RNacos(locate(path)?))))
        .transpose()
}

fn method(options: &Options, cores: Cores) -> Result<String> {
    let mut text = format!(
        "Medians; rounds: {}, each of {:?}. Servers started on core {}, the generator on core {}. \
         A ratio above 1 favours Nacre.",
        options.rounds, options.seconds, cores.server, cores.generator
    );
    if statfs(&env::temp_dir())?.filesystem_type() == TMPFS_MAGIC {
        text += " **The data folders were in memory, where a sync costs nothing: set TMPDIR to a folder on a disk.**";
    }
    if cfg!(debug_assertions) {
        text += " **The generator is a debug build, so it limited the rates and added to the latencies.**";
    }
    Ok(text)
}
