//! Throughput over HTTP.

use anyhow::Result;

use super::closed_loop::{CONFIGS, SERVICES, Turns, content_version, measure};
use super::grpc::{await_list, fill_service, read_back_configs, store_config};
use super::{Run, Sample};
use crate::client::check::{self, ListCheck};
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{self, Module};
use crate::client::http::Connection;
use crate::client::http_calls as calls;
use crate::wait::in_batches;

const CONNECTIONS: usize = 64;

/// Each pass over the services changes the metadata, so no registration is a mere repeat.
pub async fn register(run: &Run) -> Result<Sample> {
    let mut workers =
        workers(run, |worker| Turns::new(worker, CONNECTIONS * run.crowd, SERVICES)).await?;
    let sample = measure(run, &mut workers, async |(connection, turns)| {
        let (number, revision) = turns.take();
        connection
            .expect(
                &calls::register(
                    run.node(0),
                    &run.name(number),
                    Instance::new(number).revised(revision),
                ),
                "ok",
            )
            .await
    })
    .await?;
    let reader = grpc::Connection::open(run.node(0), Module::Naming).await?;
    let checks = workers.iter().flat_map(|(_, turns)| turns.latest().take(4)).map(
        async |(number, revision)| {
            await_list(&reader, &run.name(number), &[Instance::new(number).revised(revision)]).await
        },
    );
    in_batches("reading back", checks).await?;
    Ok(sample)
}

pub async fn beat(run: &Run) -> Result<Sample> {
    let server = run.node(0);
    let mut workers =
        workers(run, |worker| Turns::new(worker, CONNECTIONS * run.crowd, SERVICES)).await?;
    let registrations = workers.iter_mut().map(async |(connection, turns)| {
        while let (key, 0) = turns.take() {
            connection
                .expect(&calls::register(server, &run.name(key), Instance::new(key)), "ok")
                .await?;
        }
        Ok(())
    });
    in_batches("registering", registrations).await?;
    let beats: Vec<_> =
        (0..SERVICES).map(|key| calls::beat(server, &run.name(key), Instance::new(key))).collect();
    measure(run, &mut workers, async |(connection, turns)| {
        check::beat(&connection.call(&beats[turns.take().0]).await?)
    })
    .await
}

pub async fn list(run: &Run) -> Result<Sample> {
    let service = run.name(0);
    // Instances held by a connection need no beats, however long the run.
    let holder = grpc::Connection::open(run.node(0), Module::Naming).await?;
    let instances = fill_service(&holder, &service, 10).await?;
    let request = calls::list(run.node(0), &service);
    let mut workers = workers(run, |_| ListCheck::new(&service, &instances)).await?;
    measure(run, &mut workers, async |(connection, list)| {
        list.http_answer(&connection.call(&request).await?)
    })
    .await
}

pub async fn get(run: &Run) -> Result<Sample> {
    let data_id = run.name(0);
    let writer = grpc::Connection::open(run.node(0), Module::Config).await?;
    let config = store_config(&writer, &data_id, content(KIB, 0)).await?;
    let request = calls::get_config(run.node(0), &data_id);
    let mut workers = workers(run, |_| ()).await?;
    measure(run, &mut workers, async |(connection, ())| {
        connection.expect(&request, &config.content).await
    })
    .await
}

pub async fn publish(run: &Run) -> Result<Sample> {
    let mut workers =
        workers(run, |worker| Turns::new(worker, CONNECTIONS * run.crowd, CONFIGS)).await?;
    let sample = measure(run, &mut workers, async |(connection, turns)| {
        let turn @ (key, _) = turns.take();
        let request =
            calls::publish(run.node(0), &run.name(key), &content(KIB, content_version(turn)));
        connection.expect(&request, "true").await
    })
    .await?;
    read_back_configs(run, workers.iter().flat_map(|(_, turns)| turns.latest()).collect()).await?;
    Ok(sample)
}

pub async fn workers<S>(run: &Run, state: impl Fn(usize) -> S) -> Result<Vec<(Connection, S)>> {
    let connect = async |worker| Ok((Connection::open(run.node(0)).await?, state(worker)));
    in_batches("connecting", (0..CONNECTIONS * run.crowd).map(connect)).await
}
