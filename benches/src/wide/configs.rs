//! Large configs, and finding one among many.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::table::Judged;
use super::trial::Trial;
use crate::client::check::{ConfigCheck, excerpt};
use crate::client::data::{Instance, KIB, content};
use crate::client::grpc::{Connection, Module};
use crate::client::{grpc_calls, http, http_calls};
use crate::wait::{PATIENCE, eventually, in_batches};

pub async fn large(trial: &mut Trial) -> Result<()> {
    const VERSIONS: usize = 4;
    const GETS: usize = 10;
    let (address, kib) = (trial.address, trial.size * KIB);
    let sdk = Connection::open(address, Module::Config).await?;
    let mut web = http::Connection::open(address).await?;
    let version = |number| ConfigCheck::new(content(kib * KIB, number));

    let before = trial.usage()?;
    for number in 0..VERSIONS {
        sdk.call(&grpc_calls::publish("large", &content(kib * KIB, number))).await?;
    }
    settle(trial).await?;
    trial.note_cpu("gRPC publish, a KiB", &before, VERSIONS * kib)?;
    let (config, before) = (version(VERSIONS - 1), trial.usage()?);
    for _ in 0..GETS {
        sdk.expect_config(&grpc_calls::get_config("large"), &config).await?;
    }
    trial.note_cpu("gRPC get, a KiB", &before, GETS * kib)?;

    let before = trial.usage()?;
    for number in VERSIONS..2 * VERSIONS {
        web.expect(&http_calls::publish(address, "large", &content(kib * KIB, number)), "true")
            .await?;
    }
    settle(trial).await?;
    trial.note_cpu("HTTP publish, a KiB", &before, VERSIONS * kib)?;
    let (config, before) = (version(2 * VERSIONS - 1), trial.usage()?);
    for _ in 0..GETS {
        web.expect(&http_calls::get_config(address, "large"), &config.content).await?;
    }
    trial.note_cpu("HTTP get, a KiB", &before, GETS * kib)?;

    let readers = trial.run().connect(32, Module::Config).await?;
    let get = grpc_calls::get_config("large");
    let gets = in_batches("reading", readers.iter().map(|it| it.expect_config(&get, &config)));
    trial.time("32 gRPC gets at once, a KiB", readers.len() * kib, gets).await?;
    trial.note("Peak memory", trial.usage()?.peak_mib, " MiB", Judged::Not);
    Ok(())
}

/// Waits for the checkpoint and the snapshot that large writes set off, which would else be charged to the next reads.
pub async fn settle(trial: &Trial) -> Result<()> {
    const WINDOW: Duration = Duration::from_millis(1200);
    eventually(PATIENCE, async || {
        let before = trial.usage()?.cpu;
        tokio::time::sleep(WINDOW).await;
        ensure!(trial.usage()?.cpu - before < WINDOW / 50, "the server is still busy");
        Ok(())
    })
    .await
}

/// A tenth of the instances are of one service, and the rest come ten to a service.
pub async fn search_and_pages(trial: &mut Trial) -> Result<()> {
    const ROUNDS: usize = 5;
    let (size, address) = (trial.size, trial.address);
    let writer = Connection::open(address, Module::Config).await?;
    let name = |number: usize| format!("app-{number:06}");
    let publishes = (0..size).map(async |number| {
        writer.call(&grpc_calls::publish(&name(number), &content(KIB, number))).await
    });
    in_batches("publishing", publishes).await?;
    let holder = Connection::open(address, Module::Naming).await?;
    let instances = Vec::from_iter((0..size).map(Instance::new));
    let (large, rest) = instances.split_at(size / 10);
    holder.call(&grpc_calls::register_batch("large", large)).await?;
    let batches = rest.chunks(10).enumerate();
    let batches = batches.map(async |(number, batch)| {
        holder.call(&grpc_calls::register_batch(&name(number), batch)).await
    });
    in_batches("registering", batches).await?;

    let mut browser = http::Connection::open(address).await?;
    // Each round looks for something else, so that no server can answer from what it found before.
    let sought = |round: usize| size - 1 - round;
    let before = trial.usage()?;
    for number in (0..ROUNDS).map(sought) {
        let path = format!(
            "/v1/cs/configs?search=blur&dataId=&group=&pageNo=1&pageSize=10&config_detail=version%3D{number}"
        );
        let json = browser.call(&http_calls::get(address, &path)).await?;
        let page: Value = serde_json::from_slice(&json)?;
        let is_right = page["totalCount"] == 1 && page["pageItems"][0]["dataId"] == name(number);
        ensure!(is_right, "the search for version {number} found {}", excerpt(&json));
    }
    trial.note_cpu("Content search, a config", &before, ROUNDS * size)?;

    let (last, last_page) = (name(size - 1), size / 50);
    let pages = [
        (
            "Configs searched by name, a config",
            size,
            format!("/ui/configs?q={}", size - 1),
            last.clone(),
        ),
        (
            "Services searched by name, an instance",
            size,
            "/ui/services?q=larg".to_owned(),
            "service=large".to_owned(),
        ),
        ("Overview, an instance", size, "/".to_owned(), "Overview".to_owned()),
        ("First page of configs", 1, "/ui/configs".to_owned(), name(0)),
        ("Last page of configs", 1, format!("/ui/configs?page={last_page}"), last),
        ("First page of services", 1, "/ui/services".to_owned(), name(0)),
        (
            "First page of the large service",
            1,
            "/ui/service?service=large".to_owned(),
            large[0].ip().to_string(),
        ),
        ("Audit trail", 1, "/ui/audit".to_owned(), name(size - 1)),
    ];
    for (label, units, path, expected) in pages {
        let (request, before) = (http_calls::get(address, &path), trial.usage()?);
        for _ in 0..ROUNDS {
            let page = browser.call(&request).await?;
            ensure!(str::from_utf8(&page)?.contains(&expected), "{path} does not show {expected}");
        }
        trial.note_cpu(label, &before, ROUNDS * units)?;
    }
    Ok(())
}
