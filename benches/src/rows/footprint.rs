//! What a server costs while nothing changes, and how soon it starts.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::grpc::{await_list, store_config};
use super::{Figure, Run, Sample};
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{Connection, Module};
use crate::client::{check, grpc_calls, http, http_calls};
use crate::wait::in_batches;

/// Lets the server finish the work that the setup left behind.
const SETTLING: Duration = Duration::from_millis(1500);

/// 5,000 clients register one instance in each of 20 services, which gives 10,000 services of 10 instances.
/// At rest, each sends a health check every five seconds.
pub async fn connections(run: &Run) -> Result<Sample> {
    const CLIENTS: usize = 5000;
    const SERVICES_EACH: usize = 20;
    const REPLICAS: usize = 10;
    let services_of = |client: usize| {
        (0..SERVICES_EACH).map(move |n| run.name(client / REPLICAS * SERVICES_EACH + n))
    };

    let mut clients = run.connect(CLIENTS, Module::Naming).await?;
    let registrations = clients.iter().enumerate().map(async |(number, client)| {
        for service in services_of(number) {
            client.call(&grpc_calls::register(&service, Instance::new(number))).await?;
        }
        Ok(())
    });
    in_batches("registering", registrations).await?;

    let sample = at_rest(run, run.duration * 2).await?;

    clients.iter_mut().try_for_each(Connection::ensure_unbroken)?;
    // One service for each set of replicas shows that every client's instances are still held.
    let checks = (0..CLIENTS).step_by(REPLICAS).map(async |first| {
        let replicas: Vec<Instance> = (first..first + REPLICAS).map(Instance::new).collect();
        for service in services_of(first).take(1) {
            await_list(&clients[first], &service, &replicas).await?;
        }
        Ok(())
    });
    in_batches("reading back", checks).await?;
    Ok(sample)
}

/// The polls must all stay unanswered, and then all hear of one publish.
pub async fn long_polls(run: &Run) -> Result<Sample> {
    const POLLS: usize = 10_000;
    /// Ends well before the first poll times out.
    const LONGEST_REST: Duration = Duration::from_secs(10);
    let (server, data_id) = (run.node(0), run.name(0));
    let writer = Connection::open(server, Module::Config).await?;
    let config = store_config(&writer, &data_id, content(KIB, 0)).await?;
    let (get, poll) = (
        http_calls::get_config(server, &data_id),
        http_calls::long_poll(server, &data_id, &config.md5),
    );
    let start_polling = async |_| {
        let mut client = http::Connection::open(server).await?;
        client.expect(&get, &config.content).await?;
        client.send(&poll).await?;
        Ok(client)
    };
    let mut clients = in_batches("starting long polls", (0..POLLS).map(start_polling)).await?;

    let sample = at_rest(run, run.duration.min(LONGEST_REST)).await?;

    let ended =
        clients.iter_mut().map(http::Connection::is_waiting).filter(|waiting| !waiting).count();
    ensure!(ended == 0, "{ended} long polls ended though nothing had changed");
    store_config(&writer, &data_id, content(KIB, 1)).await?;
    let answers =
        clients.iter_mut().map(async |client| check::long_poll(&client.receive().await?, &data_id));
    in_batches("waking long polls", answers).await?;
    Ok(sample)
}

pub async fn idle(run: &Run) -> Result<Sample> {
    sleep(SETTLING).await;
    Ok(run.usage()?.map(|usage| (Figure::Memory, usage.resident_mib)).into_iter().collect())
}

pub async fn start(run: &Run) -> Result<Sample> {
    Ok(run
        .start_time
        .map(|time| (Figure::StartTime, time.as_secs_f64() * 1e3))
        .into_iter()
        .collect())
}

async fn at_rest(run: &Run, time: Duration) -> Result<Sample> {
    sleep(SETTLING).await;
    let (before, start) = (run.usage()?, Instant::now());
    sleep(time).await;
    let Some((before, after)) = before.zip(run.usage()?) else { return Ok(Sample::new()) };
    Ok(vec![
        (Figure::Memory, after.resident_mib),
        (Figure::CpuAtRest, (after.cpu - before.cpu).div_duration_f64(start.elapsed()) * 100.0),
        (Figure::Threads, after.threads),
    ])
}
