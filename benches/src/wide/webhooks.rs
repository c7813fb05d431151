//! A burst of publishes, each of which must reach a webhook.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::trial::Trial;
use crate::client::grpc::{Connection, Module};
use crate::client::grpc_calls as calls;
use crate::wait::in_batches;

pub async fn burst(trial: &mut Trial) -> Result<()> {
    let (run, size) = (trial.run(), trial.size);
    let listener = TcpListener::bind(trial.address.webhook()).await?;
    let writer = Connection::open(trial.address, Module::Config).await?;
    // The launcher's own write came before anyone listened, and holds the queue until it is tried again.
    writer.call(&calls::publish("first", "a=1")).await?;
    let mut hook = BufReader::new(listener.accept().await?.0);
    while next_data_id(&mut hook).await? != "first" {}

    let publish = async |number| writer.call(&calls::publish(&run.name(number), "a=1")).await;
    let receive = async {
        let mut awaited: HashSet<String> = (0..size).map(|number| run.name(number)).collect();
        while !awaited.is_empty() {
            let data_id = next_data_id(&mut hook).await?;
            ensure!(awaited.remove(&data_id), "{data_id} was not awaited");
        }
        Ok(())
    };
    let both =
        async { tokio::try_join!(in_batches("publishing", (0..size).map(publish)), receive) };
    trial.time("A publish and its event", size, both).await.map(drop)
}

/// Reads one event and answers it.
async fn next_data_id(hook: &mut BufReader<TcpStream>) -> Result<String> {
    let (mut line, mut body) = (String::new(), Vec::new());
    while line != "\r\n" {
        line.clear();
        ensure!(hook.read_line(&mut line).await? > 0, "the server closed the connection");
        if let Some(length) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            body.resize(length.trim().parse()?, 0);
        }
    }
    hook.read_exact(&mut body).await?;
    hook.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
    let event: Value = serde_json::from_slice(&body)?;
    Ok(event["dataId"].as_str().with_context(|| format!("{event} names no config"))?.to_owned())
}
