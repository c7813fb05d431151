//! Naming over HTTP and UDP.

mod cluster;
mod generations;
mod health;
mod instances;
mod overlays;
mod services;
mod udp;

use serde_json::Value;

use crate::support::http::{Reply, Request, encode};
use crate::support::{Server, eventually};

/// `line` is a method and a path with its query, sent as it is.
async fn send(server: &Server, line: &str) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    Request::new(method, path).send(server).await
}

/// Adds one parameter that needs escaping.
fn with(line: &str, name: &str, value: impl ToString) -> String {
    format!("{line}&{}", encode(&[(name, &value.to_string())]))
}

async fn ok(server: &Server, line: &str) {
    let reply = send(server, line).await;
    assert_eq!((reply.status, reply.text()), (200, "ok"), "{line}");
}

async fn json(server: &Server, line: &str) -> Value {
    let reply = send(server, line).await;
    assert_eq!(reply.status, 200, "{line}: {reply:?}");
    reply.json()
}

/// What is in the envelope of v2 and v3.
async fn data(server: &Server, line: &str) -> Value {
    let mut result = json(server, line).await;
    assert_eq!((&result["code"], &result["message"]), (&0.into(), &"success".into()), "{line}");
    result["data"].take()
}

async fn refused(server: &Server, line: &str, status: u16, naming: &str) {
    let reply = send(server, line).await;
    assert!(reply.status == status && reply.text().contains(naming), "{line}: {reply:?}");
}

/// The parameters of an instance of the service `s`.
fn at(port: u16) -> String {
    format!("serviceName=s&ip=127.0.0.1&port={port}")
}

/// Registers an ephemeral instance of `s` that needs no beats, however slowly the test runs.
async fn register(server: &Server, port: u16, more: &str) {
    let patience = "preserved.heart.beat.timeout=900000,preserved.ip.delete.timeout=900000";
    ok(server, &format!("POST /v1/ns/instance?{}&{more}&metadata={patience}", at(port))).await;
}

async fn list(server: &Server, more: &str) -> Value {
    json(server, &format!("GET /v1/ns/instance/list?serviceName=s&{more}")).await
}

/// Waits for the true state of an instance of `s`.
async fn instance_where(server: &Server, port: u16, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("the state of instance {port}"), async || {
        let reply = send(server, &format!("GET /v1/ns/instance?{}", at(port))).await;
        (reply.status == 200).then(|| reply.json()).filter(&holds)
    })
    .await
}

/// Every field of `wanted` is in `actual`, at any depth. Arrays match item by item.
#[track_caller]
fn assert_has(actual: &Value, wanted: Value) {
    fn has(actual: &Value, wanted: &Value) -> bool {
        match (actual, wanted) {
            (Value::Object(_), Value::Object(fields)) => {
                fields.iter().all(|(name, value)| has(&actual[name], value))
            }
            (Value::Array(all), Value::Array(items)) => {
                all.len() == items.len() && all.iter().zip(items).all(|(a, b)| has(a, b))
            }
            _ => actual == wanted,
        }
    }
    assert!(has(actual, &wanted), "{actual}\nlacks\n{wanted}");
}
