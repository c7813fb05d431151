//! A service's instances are replaced in waves while subscribers watch. Each push carries the whole list, so the job
//! is the list's size times the subscribers, for each wave.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;

use super::table::Judged;
use super::trial::Trial;
use crate::client::changing::Lists;
use crate::client::data::Instance;
use crate::client::grpc::{Connection, LIST_PUSH, Module};
use crate::client::grpc_calls as calls;
use crate::wait::in_batches;

const SERVICE: &str = "cart";
const WAVES: usize = 4;

pub async fn deployment(trial: &mut Trial) -> Result<()> {
    let (run, size, wave) = (trial.run(), trial.size, trial.size / WAVES);
    let start = async |number| {
        let (provider, instance) =
            (Connection::open(run.node(0), Module::Naming).await?, Instance::new(number));
        provider.call(&calls::register(SERVICE, instance)).await?;
        Ok((provider, instance))
    };
    let mut providers = VecDeque::from(in_batches("starting", (0..size).map(start)).await?);
    let mut subscribers = run.connect(size, Module::Naming).await?;
    let audience = Audience {
        lists: RefCell::new(Lists::of(SERVICE)),
        pushes: Cell::new(0),
        delivered: Cell::new(0),
    };
    let subscriptions = subscribers.iter_mut().map(async |subscriber| {
        let answer = subscriber.ask(&calls::subscribe(SERVICE)).await?;
        ensure!(
            audience.lists.borrow_mut().read(&answer)?.len() == size,
            "a subscriber's first list is short"
        );
        audience.follow(subscriber, 0..size, 0..size).await
    });
    in_batches("subscribing", subscriptions).await?;
    audience.pushes.set(0);
    audience.delivered.set(0);

    let (before, started) = (trial.usage()?, Instant::now());
    for oldest in (0..size).step_by(wave) {
        let (old, new) = (oldest..oldest + size, oldest + wave..oldest + size + wave);
        let replace = async {
            providers.extend(try_join_all((old.end..new.end).map(start)).await?);
            let stop = async |(provider, instance): (Connection, _)| {
                provider.call(&calls::deregister(SERVICE, instance)).await
            };
            try_join_all(providers.drain(..wave).map(stop)).await
        };
        let follow = subscribers.iter_mut().map(|it| audience.follow(it, old.clone(), new.clone()));
        let outcome = tokio::try_join!(replace, try_join_all(follow));
        // A provider that the server has given up on explains more than the short list that follows.
        let held = providers.iter_mut().try_for_each(|(provider, _)| provider.ensure_unbroken());
        held.context("a provider lost its connection").and(outcome)?;
    }
    let seconds = started.elapsed().as_secs_f64() / WAVES as f64;
    trial.note_cpu("An instance delivered", &before, audience.delivered.get())?;
    trial.note_cpu("A wave, for one instance and one subscriber", &before, WAVES * size * size)?;
    let pushes = audience.pushes.get() as f64 / (WAVES * size) as f64;
    trial.note("Pushes to a subscriber in a wave", pushes, "", Judged::ByRatio);
    trial.note("A wave, by the clock", seconds, " s", Judged::Not);
    trial.note("Peak memory", trial.usage()?.peak_mib, " MiB", Judged::Not);
    Ok(())
}

struct Audience {
    lists: RefCell<Lists>,
    pushes: Cell<usize>,
    delivered: Cell<usize>,
}

impl Audience {
    /// Reads pushes until the list is `new`. On the way there, it must keep the instances that stay.
    async fn follow(
        &self,
        subscriber: &mut Connection,
        old: Range<usize>,
        new: Range<usize>,
    ) -> Result<()> {
        loop {
            let push = subscriber.next_push(LIST_PUSH).await?;
            let list = self.lists.borrow_mut().read(&push.message.json)?;
            self.pushes.update(|pushes| pushes + 1);
            self.delivered.update(|delivered| delivered + list.len());
            let count =
                |range: Range<usize>| list.iter().filter(|it| range.contains(&it.number)).count();
            ensure!(
                count(old.start..new.end) == list.len(),
                "a push lists an instance that has gone"
            );
            ensure!(
                count(new.start..old.end) == old.end - new.start,
                "a push lacks an instance that stays"
            );
            if list.len() == new.len() && count(new.clone()) == new.len() {
                return Ok(());
            }
        }
    }
}
