//! Every client returns in the same instant after a restart.

use std::time::Instant;

use anyhow::Result;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;

use super::table::Judged;
use super::trial::Trial;
use crate::client::check::ListCheck;
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{Connection, Module};
use crate::client::grpc_calls as calls;
use crate::rows::grpc::store_config;
use crate::server::await_instances;
use crate::wait::in_batches;

const REPLICAS: usize = 10;

/// A client registers, subscribes to its own service, reads a config and listens to it. The first to return must
/// already find all its fellows listed.
pub async fn stampede(trial: &mut Trial) -> Result<()> {
    let (run, size, address) = (trial.run(), trial.size, trial.address);
    let writer = Connection::open(address, Module::Config).await?;
    let config = store_config(&writer, "shared", content(KIB, 0)).await?;
    let arrive = async |number: usize| {
        let client = Connection::open(address, Module::Naming).await?;
        client.call(&calls::register(&run.name(number / REPLICAS), Instance::new(number))).await?;
        Ok(client)
    };
    let earlier = in_batches("connecting", (0..size).map(arrive)).await?;

    trial.server.restart(trial.cores).await?;
    drop(earlier);
    let returns = (0..size).map(async |number| {
        let client = arrive(number).await?;
        let (service, first) = (run.name(number / REPLICAS), number - number % REPLICAS);
        let fellows = Vec::from_iter((first..first + REPLICAS).map(Instance::new));
        client
            .expect_list(&calls::subscribe(&service), &mut ListCheck::new(&service, &fellows))
            .await?;
        client.expect_config(&calls::get_config("shared"), &config).await?;
        client.call(&calls::listen("shared", &config.md5)).await?;
        Ok(client)
    });
    let started = Instant::now();
    let returns = returns.collect::<FuturesUnordered<_>>().try_collect::<Vec<_>>();
    let mut clients = trial.time("A client's return", size, returns).await?;
    trial.note(
        "Until the last is back, by the clock",
        started.elapsed().as_secs_f64(),
        " s",
        Judged::Not,
    );
    let peak = trial.usage()?.peak_mib;
    trial.note("Peak memory, a connection", peak * 1024.0 / size as f64, " KiB", Judged::ByRatio);
    await_instances(address, size).await?;
    clients.iter_mut().try_for_each(Connection::ensure_unbroken)
}
