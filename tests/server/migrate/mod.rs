//! `nacre migrate`, from another Nacre and from stand-ins for Nacos.

mod again;
mod failures;
mod nacos;
mod sources;

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::cli::Ran;
use crate::support::{Server, nacre};
use nacos::{Generation, Nacos, PASSWORD};

/// The words are split at spaces.
async fn migrate(to: &Server, from: impl std::fmt::Display, words: &str) -> Ran {
    let words = format!("migrate --server {} --from {from} {words}", to.address);
    let mut command = nacre();
    command.args(words.split_whitespace()).env("NACRE_FROM_PASSWORD", PASSWORD);
    command.env("NACRE_PASSWORD", PASSWORD).stdin(Stdio::null());
    Ran::of(&words, command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).await
}

/// The exit code, and each item of the report as "verdict kind name".
async fn report(to: &Server, from: &Nacos, words: &str) -> (i32, Vec<String>) {
    let ran = migrate(to, from.address, &format!("--json {words}")).await;
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let line =
        |item: &Value| ["verdict", "kind", "name"].map(|it| item[it].as_str().unwrap()).join(" ");
    let items = report["items"].as_array().unwrap().iter().map(line);
    (ran.code.unwrap(), items.map(|line| line.replace("public/DEFAULT_GROUP/", "")).collect())
}

fn lines(code: i32, lines: &[&str]) -> (i32, Vec<String>) {
    (code, lines.iter().map(|&line| line.to_owned()).collect())
}

async fn json(server: &Server, words: &str) -> Value {
    serde_json::from_str(&server.command(&format!("{words} --json @")).await.ok()).unwrap()
}

async fn get(server: &Server, words: &str) -> String {
    server.command(&format!("config get {words} @")).await.ok()
}

async fn put(server: &Server, words: &str, content: &str) {
    server.command_with_input(&format!("config put {words} - @"), content).await.ok();
}

/// Oldest first, each as "change user content".
async fn history(server: &Server, id: &str) -> Vec<String> {
    let mut all = Vec::new();
    for version in
        json(server, &format!("config history {id}")).await.as_array().unwrap().iter().rev()
    {
        let content = get(server, &format!("{id} --revision {}", version["revision"])).await;
        let [change, user] = ["change", "user"].map(|field| version[field].as_str().unwrap());
        all.push(format!("{change} {user} {content}"));
    }
    all
}

fn instance(port: u16, ephemeral: bool) -> Value {
    json!({
        "ip": "127.0.0.1", "port": port, "clusterName": "east", "weight": 2.5, "healthy": true,
        "enabled": false, "ephemeral": ephemeral, "metadata": { "zone": "a" },
    })
}

async fn pair() -> (Server, Nacos) {
    (Server::start().await, Nacos::start(Generation::Two).await)
}
