//! One service with very many instances.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::trial::Trial;
use crate::client::check::{self, ListCheck};
use crate::client::data::{Instance, Life};
use crate::client::grpc::{Connection, LIST_PUSH, Module};
use crate::client::{grpc_calls, http, http_calls};
use crate::rows::closed_loop::{Turns, measure};
use crate::rows::grpc::await_list;
use crate::rows::http::workers;
use crate::server::await_instances;
use crate::wait::in_batches;

const SERVICE: &str = "cart";
const HOLDERS: usize = 1000;
const SUBSCRIBERS: usize = 4;
/// Whole lists are sent until they add up to this many instances, so that each size does the same work.
const LISTED: usize = 300_000;

pub async fn over_grpc(trial: &mut Trial) -> Result<()> {
    let (run, size, address) = (trial.run(), trial.size, trial.address);
    let mut instances = Vec::from_iter((0..size).map(Instance::new));
    let holders = run.connect(HOLDERS, Module::Naming).await?;
    let batches = holders.iter().zip(instances.chunks(size / HOLDERS));
    let registrations = batches.map(async |(holder, batch)| {
        holder.call(&grpc_calls::register_batch(SERVICE, batch)).await
    });
    trial.time("Registration, an instance", size, in_batches("registering", registrations)).await?;

    let (client, query) =
        (Connection::open(address, Module::Naming).await?, grpc_calls::query(SERVICE));
    let (rounds, mut list) = (LISTED / size, ListCheck::new(SERVICE, &instances));
    trial
        .time("First query, an instance listed", size, client.expect_list(&query, &mut list))
        .await?;
    let queries = async {
        for _ in 0..rounds {
            client.expect_list(&query, &mut list).await?;
        }
        Ok(())
    };
    trial.time("Later queries, an instance listed", LISTED, queries).await?;

    let newcomer = |revision| Instance::new(size).revised(revision);
    let changes = (0..2000).map(async |_| {
        client.call(&grpc_calls::register(SERVICE, newcomer(0))).await?;
        client.call(&grpc_calls::deregister(SERVICE, newcomer(0))).await
    });
    trial
        .time(
            "One more joins and leaves, unwatched",
            changes.len(),
            in_batches("changing", changes),
        )
        .await?;

    let mut subscribers = run.connect(SUBSCRIBERS, Module::Naming).await?;
    for subscriber in &mut subscribers {
        subscriber.expect_list(&grpc_calls::subscribe(SERVICE), &mut list).await?;
        list.push(&subscriber.next_push(LIST_PUSH).await?.message.json)?;
    }
    let rounds = rounds.min(10);
    let pushes = async {
        for revision in 1..=rounds {
            instances.splice(size.., [newcomer(revision)]);
            let mut list = ListCheck::new(SERVICE, &instances);
            client.call(&grpc_calls::register(SERVICE, newcomer(revision))).await?;
            for subscriber in &mut subscribers {
                list.push(&subscriber.next_push(LIST_PUSH).await?.message.json)?;
            }
        }
        Ok(())
    };
    trial
        .time("A change pushed to 4, an instance delivered", rounds * size * SUBSCRIBERS, pushes)
        .await?;

    let departures = async {
        drop(subscribers);
        sleep(Duration::from_millis(50)).await;
        drop(holders);
        sleep(Duration::from_millis(200)).await;
        await_list(&client, SERVICE, &[newcomer(rounds)]).await
    };
    trial.time("The connections close, an instance", size, departures).await
}

pub async fn over_http(trial: &mut Trial) -> Result<()> {
    let (run, size, address) = (trial.run(), trial.size, trial.address);
    let instances =
        Vec::from_iter((0..size).map(|number| Instance::new(number).living(Life::Patient)));
    let mut clients = workers(&run, |worker| Turns::new(worker, 64, size)).await?;
    let register = |instance| http_calls::register(address, SERVICE, instance);
    trial.time("Registration", size, for_all(&mut clients, &instances, register)).await?;

    let beats = measure(&run, &mut clients, async |(client, turns)| {
        check::beat(
            &client.call(&http_calls::beat(address, SERVICE, instances[turns.take().0])).await?,
        )
    });
    trial.note_loop("Beat", 1, &beats.await?)?;

    let (request, mut list) =
        (http_calls::list(address, SERVICE), ListCheck::new(SERVICE, &instances));
    let lists = async {
        for _ in 0..LISTED / size {
            list.http_answer(&clients[0].0.call(&request).await?)?;
        }
        Ok(())
    };
    let mut first = http::Connection::open(address).await?;
    let first = trial.time("First list, an instance listed", size, first.call(&request)).await?;
    trial.time("Later lists, an instance listed", LISTED, lists).await?;
    list.http_answer(&first)?;

    let deregister = |instance| http_calls::deregister(address, SERVICE, instance);
    trial.time("Deregistration", size, for_all(&mut clients, &instances, deregister)).await?;
    await_instances(address, 0).await
}

async fn for_all(
    clients: &mut [(http::Connection, Turns)],
    instances: &[Instance],
    request: impl Fn(Instance) -> Vec<u8>,
) -> Result<()> {
    let step = clients.len();
    let shares = clients.iter_mut().enumerate().map(async |(first, (client, _))| {
        for &instance in instances.iter().skip(first).step_by(step) {
            client.expect(&request(instance), "ok").await?;
        }
        Ok(())
    });
    try_join_all(shares).await.map(drop)
}
