//! Fuzzy watches of configs and of services, with a pattern that matches them all.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::trial::Trial;
use crate::client::data::Instance;
use crate::client::grpc::{Connection, Module};
use crate::client::grpc_calls::{self as calls, Call};
use crate::wait::in_batches;

const NEWCOMERS: usize = 1000;

struct Realm {
    things: &'static str,
    module: Module,
    /// What its messages' kinds start with, and the field of a key in them.
    words: (&'static str, &'static str),
    create: fn(&str) -> Call,
}

const REALMS: [Realm; 2] = [
    Realm {
        things: "configs",
        module: Module::Config,
        words: ("ConfigFuzzyWatch", "groupKey"),
        create: |name| calls::publish(name, "a=1"),
    },
    Realm {
        things: "services",
        module: Module::Naming,
        words: ("NamingFuzzyWatch", "serviceKey"),
        create: |name| calls::register(name, Instance::new(0)),
    },
];

pub async fn everything(trial: &mut Trial) -> Result<()> {
    for Realm { things, module, words: (kind, field), create } in REALMS {
        let (run, size) = (trial.run(), trial.size);
        let writers = run.connect(16, module).await?;
        let write = async |number: usize| {
            writers[number % writers.len()].call(&create(&format!("watched-{number}"))).await
        };
        in_batches("filling", (0..size).map(write)).await?;
        super::configs::settle(trial).await?;

        let (mut watcher, mut keys) =
            (Connection::open(trial.address, module).await?, HashSet::new());
        let mut take = |json: &Value| {
            let key = json[field].as_str().filter(|key| key.contains("watched-"));
            let key = key.with_context(|| format!("{json} names no watched key"))?;
            ensure!(keys.insert(key.to_owned()), "{key} was reported twice");
            Ok(())
        };
        let first_list = async {
            watcher.call(&calls::watch(module, "watched-*")).await?;
            let mut count = 0;
            loop {
                let batch = next(&mut watcher, kind, "SyncRequest").await?;
                if batch["syncType"] == "FINISH_FUZZY_WATCH_INIT_NOTIFY" {
                    ensure!(count == size, "the first list had {count} of {size} keys");
                    return Ok(());
                }
                let contexts = batch["contexts"].as_array().context("a batch has no keys")?;
                contexts.iter().try_for_each(&mut take)?;
                count += contexts.len();
            }
        };
        trial.time(&format!("A key in the first list of {things}"), size, first_list).await?;

        let changes = async {
            for number in size..size + NEWCOMERS {
                write(number).await?;
                take(&next(&mut watcher, kind, "ChangeNotifyRequest").await?)?;
            }
            Ok(())
        };
        trial
            .time(&format!("One more of the {things}, made and reported"), NEWCOMERS, changes)
            .await?;
    }
    Ok(())
}

async fn next(watcher: &mut Connection, realm: &str, kind: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&watcher.next_push(&format!("{realm}{kind}")).await?.message.json)?)
}
