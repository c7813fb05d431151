//! What it takes to hold very many instances. No two have the same metadata, so a server can share none.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::table::Judged;
use super::trial::Trial;
use crate::client::check::ListCheck;
use crate::client::data::{Instance, Life};
use crate::client::grpc::{Connection, Module};
use crate::client::{grpc_calls, http_calls};
use crate::rows::{Run, http};
use crate::server::{await_instances, http_submit};
use crate::wait::in_batches;

/// Each has one address, and an instance in many services.
const CLIENTS: usize = 5000;
const MOST_LISTED: usize = 100_000;
const TARGET_MIB: f64 = 1024.0;

/// Instance `serial` belongs to the client `serial % CLIENTS` and the service `serial / replicas`.
fn instance(serial: usize, life: Life) -> Instance {
    Instance::new(serial % CLIENTS).revised(serial).living(life)
}

pub async fn over_grpc(trial: &mut Trial, replicas: usize) -> Result<()> {
    let (run, size) = (trial.run(), trial.size);
    let mut clients = run.connect(CLIENTS, Module::Naming).await?;
    let before = trial.usage()?.resident_mib;
    let registrations = clients.iter().enumerate().map(async |(first, client)| {
        for serial in (first..size).step_by(CLIENTS) {
            let service = run.name(serial / replicas);
            client.call(&grpc_calls::register(&service, instance(serial, Life::Ephemeral))).await?;
        }
        Ok(())
    });
    trial.time("Registration", size, in_batches("registering", registrations)).await?;
    weigh(trial, &run, before, replicas, Life::Ephemeral).await?;
    clients.iter_mut().try_for_each(Connection::ensure_unbroken)
}

/// No core could take the heartbeats of a million instances, or probe them, so these need neither.
pub async fn over_http(trial: &mut Trial, life: Life) -> Result<()> {
    const REPLICAS: usize = 10;
    let (run, size, address) = (Run { crowd: 4, ..trial.run() }, trial.size, trial.address);
    if life == Life::Persistent {
        let switch = [("entry", "healthCheckEnabled"), ("value", "false")];
        http_submit(address, "PUT", "/v1/ns/operator/switches", switch).await?;
    }
    let mut workers = http::workers(&run, |first| first).await?;
    let (before, step) = (trial.usage()?.resident_mib, workers.len());
    let registrations = workers.iter_mut().map(async |(client, first)| {
        for serial in (*first..size).step_by(step) {
            let service = run.name(serial / REPLICAS);
            client
                .expect(&http_calls::register(address, &service, instance(serial, life)), "ok")
                .await?;
        }
        Ok(())
    });
    trial.time("Registration", size, try_join_all(registrations)).await?;
    weigh(trial, &run, before, REPLICAS, life).await
}

async fn weigh(
    trial: &mut Trial,
    run: &Run,
    mib_before: f64,
    replicas: usize,
    life: Life,
) -> Result<()> {
    const REST: Duration = Duration::from_secs(1);
    let (size, resting) = (trial.size, trial.usage()?);
    sleep(REST).await;
    let held = trial.usage()?;
    let bytes_each = (held.resident_mib - mib_before) * 1024.0 * 1024.0 / size as f64;
    trial.note("Memory, an instance", bytes_each, " B", Judged::ByRatio);
    trial.note("Resident memory", held.resident_mib, " MiB", Judged::Under(TARGET_MIB));
    trial.note(
        "CPU in the next second",
        (held.cpu - resting.cpu).div_duration_f64(REST) * 100.0,
        "%",
        Judged::Not,
    );
    await_instances(trial.address, size).await?;

    let reader = Connection::open(trial.address, Module::Naming).await?;
    let services = size / replicas;
    let lists = (0..services).step_by(services.div_ceil(MOST_LISTED)).map(async |number| {
        let serials = number * replicas..(number + 1) * replicas;
        let instances = Vec::from_iter(serials.map(|serial| instance(serial, life)));
        let service = run.name(number);
        reader
            .expect_list(&grpc_calls::query(&service), &mut ListCheck::new(&service, &instances))
            .await
    });
    in_batches("reading back", lists).await?;
    let listed = trial.usage()?.resident_mib;
    trial.note(
        "Resident memory once up to 100,000 services are listed",
        listed,
        " MiB",
        Judged::Under(TARGET_MIB),
    );
    Ok(())
}
