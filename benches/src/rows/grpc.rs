//! Throughput over gRPC.

use anyhow::Result;

use super::closed_loop::{CONFIGS, SERVICES, Turns, content_version, measure};
use super::{Run, Sample};
use crate::client::check::{ConfigCheck, ListCheck};
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{Connection, Module};
use crate::client::grpc_calls as calls;
use crate::wait::{PATIENCE, eventually, in_batches};

const CONNECTIONS: usize = 16;

/// Registers every service, then deregisters every service, and so on.
pub async fn register(run: &Run) -> Result<Sample> {
    let connections = run.connect(CONNECTIONS * run.crowd, Module::Naming).await?;
    let in_flight = 64 * run.crowd;
    let mut workers =
        workers(&connections, in_flight, |worker| Turns::new(worker, in_flight, SERVICES));
    let registers = |pass: usize| pass.is_multiple_of(2);
    let sample = measure(run, &mut workers, async |(connection, turns)| {
        let (key, pass) = turns.take();
        let call = if registers(pass) { calls::register } else { calls::deregister };
        connection.call(&call(&run.name(key), Instance::new(key))).await
    })
    .await?;
    let checks =
        workers.iter().flat_map(|(_, turns)| turns.latest().take(4)).map(async |(key, pass)| {
            let instances = registers(pass).then_some(Instance::new(key));
            await_list(&connections[0], &run.name(key), instances.as_slice()).await
        });
    in_batches("reading back", checks).await?;
    Ok(sample)
}

pub async fn query(run: &Run, size: usize, in_flight: usize) -> Result<Sample> {
    let service = run.name(0);
    let connections = run.connect(CONNECTIONS * run.crowd, Module::Naming).await?;
    let instances = fill_service(&connections[0], &service, size).await?;
    let call = calls::query(&service);
    let mut workers = workers(&connections, in_flight, |_| ListCheck::new(&service, &instances));
    measure(run, &mut workers, async |(connection, list)| connection.expect_list(&call, list).await)
        .await
}

pub async fn get(run: &Run, size: usize, in_flight: usize) -> Result<Sample> {
    let data_id = run.name(0);
    let connections = run.connect(CONNECTIONS * run.crowd, Module::Config).await?;
    let config = store_config(&connections[0], &data_id, content(size, 0)).await?;
    let call = calls::get_config(&data_id);
    let mut workers = workers(&connections, in_flight, |_| ());
    measure(run, &mut workers, async |(connection, ())| {
        connection.expect_config(&call, &config).await
    })
    .await
}

/// In a cluster the connections are spread over the nodes, as those of real clients are.
pub async fn publish(run: &Run, in_flight: usize) -> Result<Sample> {
    let connections = run.connect(in_flight.min(CONNECTIONS * run.crowd), Module::Config).await?;
    let mut workers =
        workers(&connections, in_flight, |worker| Turns::new(worker, in_flight, CONFIGS));
    let sample = measure(run, &mut workers, async |(connection, turns)| {
        let turn @ (key, _) = turns.take();
        connection.call(&calls::publish(&run.name(key), &content(KIB, content_version(turn)))).await
    })
    .await?;
    read_back_configs(run, workers.iter().flat_map(|(_, turns)| turns.latest()).collect()).await?;
    Ok(sample)
}

/// Every node must hold the last acknowledged version of every config.
pub async fn read_back_configs(run: &Run, latest: Vec<(usize, usize)>) -> Result<()> {
    for connection in run.connect(run.nodes.len(), Module::Config).await? {
        let checks = latest.iter().map(async |&turn @ (key, _)| {
            await_config(
                &connection,
                &run.name(key),
                &ConfigCheck::new(content(KIB, content_version(turn))),
            )
            .await
        });
        in_batches("reading back", checks).await?;
    }
    Ok(())
}

/// Registers `size` instances, which last as long as the connection, and waits until they show.
pub async fn fill_service(
    connection: &Connection,
    service: &str,
    size: usize,
) -> Result<Vec<Instance>> {
    let instances: Vec<Instance> = (0..size).map(Instance::new).collect();
    connection.call(&calls::register_batch(service, &instances)).await?;
    await_list(connection, service, &instances).await?;
    Ok(instances)
}

/// Publishes a config and waits until it shows.
pub async fn store_config(
    connection: &Connection,
    data_id: &str,
    content: String,
) -> Result<ConfigCheck> {
    let config = ConfigCheck::new(content);
    connection.call(&calls::publish(data_id, &config.content)).await?;
    await_config(connection, data_id, &config).await?;
    Ok(config)
}

/// Reads may lag writes, on another node and on Nacos itself.
pub async fn await_list(
    connection: &Connection,
    service: &str,
    instances: &[Instance],
) -> Result<()> {
    let mut list = ListCheck::new(service, instances);
    eventually(PATIENCE / 2, async || {
        connection.expect_list(&calls::query(service), &mut list).await
    })
    .await
}

pub async fn await_config(
    connection: &Connection,
    data_id: &str,
    config: &ConfigCheck,
) -> Result<()> {
    eventually(PATIENCE / 2, async || {
        connection.expect_config(&calls::get_config(data_id), config).await
    })
    .await
}

pub fn workers<S>(
    connections: &[Connection],
    count: usize,
    state: impl Fn(usize) -> S,
) -> Vec<(&Connection, S)> {
    connections.iter().cycle().zip((0..count).map(state)).collect()
}
