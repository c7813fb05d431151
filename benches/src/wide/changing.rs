//! Reads while one writer changes what they read. None may be older than the last acknowledged write.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::trial::Trial;
use crate::client::changing::{Configs, Lists};
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{Connection, Module};
use crate::client::grpc_calls::{self as calls, Call};
use crate::rows::closed_loop::measure;
use crate::rows::grpc::{fill_service, store_config, workers};
use crate::rows::{Run, Sample};

const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(10);

pub async fn reads(trial: &mut Trial) -> Result<()> {
    let (run, size, kib) = (trial.run(), trial.size, trial.size / 10);
    let name = run.name(0);
    let writer = Connection::open(trial.address, Module::Config).await?;
    store_config(&writer, &name, content(kib * KIB, 0)).await?;
    let mut configs = Configs::of_size(kib * KIB);
    let publish = |version| calls::publish(&name, &content(kib * KIB, version));
    let read = |json: &[u8]| configs.read(json)?.context("the config is gone");
    let sample = race(&run, Module::Config, publish, calls::get_config(&name), read).await?;
    trial.note_loop("Config get, a KiB", kib, &sample)?;

    let holder = Connection::open(trial.address, Module::Naming).await?;
    let steady = fill_service(&holder, &name, size - 1).await?;
    let mut lists = Lists::of(&name);
    let register = |version| calls::register(&name, Instance::new(size).revised(version));
    let read = |json: &[u8]| match lists.read(json)?.split_last() {
        Some((last, rest)) if last.number == size && rest == steady => Ok(last.revision),
        _ => Err(anyhow::anyhow!("the list has other instances than were registered")),
    };
    let sample = race(&run, Module::Naming, register, calls::query(&name), read).await?;
    trial.note_loop("Query, an instance listed", size, &sample)
}

async fn race(
    run: &Run,
    module: Module,
    write: impl Fn(usize) -> Call,
    read: Call,
    version_in: impl FnMut(&[u8]) -> Result<usize>,
) -> Result<Sample> {
    let writer = Connection::open(run.node(0), module).await?;
    let readers = run.connect(16, module).await?;
    writer.call(&write(1)).await?;
    let (acknowledged, version_in) = (Cell::new(1), RefCell::new(version_in));
    let writes = async {
        loop {
            sleep(PAUSE_BETWEEN_WRITES).await;
            writer.call(&write(acknowledged.get() + 1)).await?;
            acknowledged.update(|version| version + 1);
        }
    };
    let mut workers = workers(&readers, readers.len(), |_| ());
    let reads = measure(run, &mut workers, async |(reader, ())| {
        let oldest = acknowledged.get();
        let json = reader.ask(&read).await?;
        let (version, allowed) = (version_in.borrow_mut()(&json)?, oldest..=acknowledged.get() + 1);
        ensure!(allowed.contains(&version), "read version {version}, not one of {allowed:?}");
        Ok(())
    });
    tokio::select! {
        failure = writes => failure,
        sample = reads => sample,
    }
}
