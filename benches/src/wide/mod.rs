//! The `wide` command: each workload at its usual size and at ten times that, to show what grows faster than its job.

mod changing;
mod configs;
mod dns;
mod large_service;
mod million;
mod restart;
mod rolling;
mod table;
mod traffic;
mod trial;
mod watches;
mod webhooks;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use futures_util::future::LocalBoxFuture;

use crate::client::data::Life;
use crate::server::machine::Cores;
use crate::server::{Program, Server, Setup, locate};
use crate::wait::within;
use table::Cost;
use trial::Trial;

const LONGEST_TRIAL: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Options {
    /// The Nacre executable
    #[arg(long, value_name = "PATH", default_value = "target/release/nacre")]
    nacre: PathBuf,
    /// Run only these workloads
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|it| it.name)))]
    only: Vec<String>,
}

struct Workload {
    name: &'static str,
    title: &'static str,
    /// What the sizes count.
    counted: &'static str,
    sizes: &'static [usize],
    setup: Setup,
    both_cores: bool,
    measure: for<'a> fn(&'a mut Trial) -> LocalBoxFuture<'a, Result<()>>,
}

const PLAIN: Setup = Setup { variables: &[], auth: false, tls: false, dns: false, webhook: false };

const TRAFFIC: Workload = Workload {
    name: "plain",
    title: "Default settings",
    counted: "requests in flight",
    sizes: &[64, 640],
    setup: PLAIN,
    both_cores: false,
    measure: |trial| Box::pin(traffic::mix(trial)),
};

const LARGE_SERVICE: Workload = Workload {
    name: "service-grpc",
    title: "One service, held by 1,000 connections",
    counted: "instances",
    sizes: &[1000, 10_000, 100_000],
    measure: |trial| Box::pin(large_service::over_grpc(trial)),
    ..TRAFFIC
};

const MILLION: Workload = Workload {
    name: "million-10",
    title: "5,000 connections, 10 instances a service",
    counted: "instances",
    sizes: &[100_000, 1_000_000],
    measure: |trial| Box::pin(million::over_grpc(trial, 10)),
    ..TRAFFIC
};

const WORKLOADS: &[Workload] = &[
    TRAFFIC,
    Workload {
        name: "auth",
        title: "Authentication on, for a user with as many grants",
        setup: Setup { auth: true, ..PLAIN },
        measure: |trial| Box::pin(traffic::as_user(trial)),
        ..TRAFFIC
    },
    Workload { name: "tls", title: "TLS on", setup: Setup { tls: true, ..PLAIN }, ..TRAFFIC },
    Workload {
        name: "both-cores",
        title: "Both cores, one shared with the generator",
        both_cores: true,
        ..TRAFFIC
    },
    Workload {
        name: "changing",
        title: "Reads while the same data changes",
        counted: "instances, and a tenth as many KiB of config",
        sizes: &[100, 1000],
        measure: |trial| Box::pin(changing::reads(trial)),
        ..TRAFFIC
    },
    LARGE_SERVICE,
    Workload {
        name: "service-http",
        title: "One service of heartbeat instances",
        measure: |trial| Box::pin(large_service::over_http(trial)),
        ..LARGE_SERVICE
    },
    Workload {
        name: "restart",
        title: "Clients return at once after a restart",
        counted: "connections",
        sizes: &[1000, 10_000],
        measure: |trial| Box::pin(restart::stampede(trial)),
        ..TRAFFIC
    },
    Workload {
        name: "rolling",
        title: "A rolling deployment, a quarter at a time",
        counted: "instances, and as many subscribers",
        sizes: &[100, 1000],
        measure: |trial| Box::pin(rolling::deployment(trial)),
        ..TRAFFIC
    },
    Workload {
        name: "large-config",
        title: "A large config",
        counted: "MiB",
        sizes: &[1, 10],
        measure: |trial| Box::pin(configs::large(trial)),
        ..TRAFFIC
    },
    Workload {
        name: "console",
        title: "Content search and console pages",
        counted: "configs of 1 KiB, and as many instances",
        sizes: &[10_000, 100_000],
        measure: |trial| Box::pin(configs::search_and_pages(trial)),
        ..TRAFFIC
    },
    Workload {
        name: "dns",
        title: "DNS over UDP",
        counted: "instances a service",
        sizes: &[1, 10, 5000],
        setup: Setup { dns: true, ..PLAIN },
        measure: |trial| Box::pin(dns::queries(trial)),
        ..TRAFFIC
    },
    Workload {
        name: "watches",
        title: "Fuzzy watches",
        counted: "matching keys",
        sizes: &[10_000, 100_000],
        measure: |trial| Box::pin(watches::everything(trial)),
        ..TRAFFIC
    },
    Workload {
        name: "webhooks",
        title: "A webhook",
        counted: "publishes in a burst",
        sizes: &[1000, 10_000],
        setup: Setup { webhook: true, ..PLAIN },
        measure: |trial| Box::pin(webhooks::burst(trial)),
        ..TRAFFIC
    },
    MILLION,
    Workload {
        name: "million-1000",
        title: "5,000 connections, 1,000 instances a service",
        measure: |trial| Box::pin(million::over_grpc(trial, 1000)),
        ..MILLION
    },
    Workload {
        name: "million-1",
        title: "5,000 connections, one instance a service",
        measure: |trial| Box::pin(million::over_grpc(trial, 1)),
        ..MILLION
    },
    Workload {
        name: "million-http",
        title: "Heartbeat instances, 10 a service",
        measure: |trial| Box::pin(million::over_http(trial, Life::Patient)),
        ..MILLION
    },
    Workload {
        name: "million-persistent",
        title: "Persistent instances, 10 a service, not probed",
        measure: |trial| Box::pin(million::over_http(trial, Life::Persistent)),
        ..MILLION
    },
];

pub async fn run(options: Options) -> Result<()> {
    let program = Program::Nacre(locate(&options.nacre)?);
    let cores = Cores::claim()?;
    let is_wanted =
        |it: &&Workload| options.only.is_empty() || options.only.iter().any(|name| name == it.name);
    let mut failures = Vec::new();
    println!("{}", table::HEADER);
    for workload in WORKLOADS.iter().filter(is_wanted) {
        let mut columns = Vec::new();
        for &size in workload.sizes {
            let started = Instant::now();
            match workload.try_size(&program, cores, size).await {
                Ok(costs) => columns.push(costs),
                Err(error) => {
                    failures.push(
                        format!("`{}` failed at {size}: {error:#}", workload.name)
                            .replace('\n', " "),
                    );
                    break;
                }
            }
            eprintln!("{} at {size} took {:.1?}", workload.name, started.elapsed());
        }
        print!("{}", table::lines(workload, &columns));
    }
    println!("\n{}", table::LEGEND);
    for failure in &failures {
        println!("\n- {failure}");
    }
    ensure!(failures.is_empty(), "some workloads failed");
    Ok(())
}

impl Workload {
    async fn try_size(
        &self,
        program: &Program,
        mut cores: Cores,
        size: usize,
    ) -> Result<Vec<Cost>> {
        cores.shared = self.both_cores;
        let server = Server::start_with(program, 1, cores, self.setup).await.context("starting")?;
        let mut trial = Trial::new(server, cores, size);
        let outcome = within(LONGEST_TRIAL, "measuring", (self.measure)(&mut trial)).await;
        // A crash explains more than the broken connection that it causes.
        trial.server.ensure_sound().and(outcome)?;
        Ok(trial.costs)
    }
}
