//! Latency from sending a write until the last watcher has been told of it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::grpc::{await_config, await_list, store_config};
use super::{Figure, Run, Sample};
use crate::client::check::{self, ConfigCheck, ListCheck};
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{CHANGE_PUSH, Connection, LIST_PUSH, Module};
use crate::client::grpc_calls as calls;
use crate::stats::{median, percentile};
use crate::wait::{PATIENCE, in_batches, spread, within};

const FEWEST_SAMPLES: usize = 3;
const MOST_SAMPLES: usize = 10_000;

/// A second instance joins a service of one. Off the clock, it leaves again.
pub async fn naming(run: &Run, count: usize) -> Result<Sample> {
    let service = run.name(0);
    let holder = Connection::open(run.node(0), Module::Naming).await?;
    let writer = Connection::open(run.node(0), Module::Naming).await?;
    let resident = Instance::new(0);
    holder.call(&calls::register(&service, resident)).await?;
    let mut subscribers = watchers(run, count, Module::Naming).await?;
    await_list(&subscribers[0], &service, &[resident]).await?;
    let mut alone = ListCheck::new(&service, &[resident]);
    let subscriptions = subscribers.iter_mut().map(async |subscriber| {
        subscriber
            .expect_list(&calls::subscribe(&service), &mut ListCheck::new(&service, &[resident]))
            .await
    });
    in_batches("subscribing", subscriptions).await?;
    // The push that follows a subscription must be out of the way, or the first change would merge into it.
    for subscriber in &mut subscribers {
        let push =
            within(PATIENCE, "waiting for the first push", subscriber.next_push(LIST_PUSH)).await?;
        alone.push(&push.message.json)?;
    }

    let newcomer = Instance::new(1);
    let mut both = ListCheck::new(&service, &[resident, newcomer]);
    let call = calls::register(&service, newcomer);
    measure(run, count, async |_| {
        let sent = Instant::now();
        writer.call(&call).await?;
        let last = last_arrival(&mut subscribers, &mut both, &mut alone).await?;
        writer.call(&calls::deregister(&service, newcomer)).await?;
        last_arrival(&mut subscribers, &mut alone, &mut both).await?;
        Ok(last - sent)
    })
    .await
}

/// When the last subscriber got the new list. A server may push the old one again, but no other.
async fn last_arrival(
    subscribers: &mut [Connection],
    new: &mut ListCheck,
    old: &mut ListCheck,
) -> Result<Instant> {
    let mut last = None;
    for subscriber in subscribers {
        let mut push = subscriber.next_push(LIST_PUSH).await?;
        while let Err(error) = new.push(&push.message.json) {
            old.push(&push.message.json).or(Err(error))?;
            push = subscriber.next_push(LIST_PUSH).await?;
        }
        last = last.max(Some(push.arrived));
    }
    last.context("there are no subscribers")
}

/// After each notice, and off the clock, every listener fetches the config and listens again.
pub async fn config(run: &Run, count: usize) -> Result<Sample> {
    let data_id = run.name(0);
    let writer = Connection::open(run.node(0), Module::Config).await?;
    let mut listeners = watchers(run, count, Module::Config).await?;
    catch_up(&listeners, &data_id, &store_config(&writer, &data_id, content(KIB, 0)).await?)
        .await?;

    measure(run, count, async |version| {
        let config = ConfigCheck::new(content(KIB, version));
        let call = calls::publish(&data_id, &config.content);
        // A notice names no version, so repeats of the last one must not be taken for the next.
        listeners.iter_mut().try_for_each(Connection::ensure_unbroken)?;
        let sent = Instant::now();
        writer.call(&call).await?;
        let mut last = sent;
        for listener in &mut listeners {
            let push = listener.next_push(CHANGE_PUSH).await?;
            check::change_notice(&push.message.json, &data_id)?;
            last = last.max(push.arrived);
        }
        catch_up(&listeners, &data_id, &config).await?;
        Ok(last - sent)
    })
    .await
}

async fn catch_up(listeners: &[Connection], data_id: &str, config: &ConfigCheck) -> Result<()> {
    let listen = calls::listen(data_id, &config.md5);
    let fetches = listeners.iter().map(async |listener| {
        await_config(listener, data_id, config).await?;
        listener.call(&listen).await
    });
    in_batches("fetching and listening", fetches).await.map(drop)
}

/// All watchers share one core, where acking the first pushes would delay reading the last. So a crowd acks late.
fn ack_delay(watchers: usize) -> Duration {
    Duration::from_micros(50) * (watchers as u32 - 1)
}

/// In a cluster, they connect to another node than the writer.
async fn watchers(run: &Run, count: usize, module: Module) -> Result<Vec<Connection>> {
    let connect = |_| Connection::open_with_ack_delay(run.node(1), module, ack_delay(count));
    in_batches("connecting", (0..count).map(connect)).await
}

/// Makes changes 1, 2 and so on, each of which reports its latency.
async fn measure(
    run: &Run,
    watchers: usize,
    mut change: impl AsyncFnMut(usize) -> Result<Duration>,
) -> Result<Sample> {
    let time_for_acks = Duration::from_millis(1) + ack_delay(watchers) * 2;
    let mut latency = Duration::ZERO;
    let mut millis = Vec::new();
    let end = Instant::now() + run.duration;
    while millis.len() < FEWEST_SAMPLES || (millis.len() < MOST_SAMPLES && Instant::now() < end) {
        let number = millis.len() + 1;
        // A server that pushes on a timer would otherwise always be caught at its worst moment, just after a tick.
        sleep(time_for_acks + latency.mul_f64(spread(number) / 2.0)).await;
        latency = within(PATIENCE, "waiting for a push", change(number)).await?;
        millis.push(latency.as_secs_f64() * 1e3);
    }
    let figures = [
        (Figure::MedianLatency, median(&millis)),
        (Figure::P99Latency, percentile(&millis, 99)),
        (Figure::LatencySamples, Some(millis.len() as f64)),
    ];
    Ok(figures.into_iter().filter_map(|(figure, value)| Some((figure, value?))).collect())
}
