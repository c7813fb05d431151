//! Webhooks, against a receiver that the test runs.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use ring::hmac;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::support::raw::{Raw, at};
use crate::support::{Cluster, Server, eventually, within};

pub const SECRET: &str = "sixteen letters.";

pub struct Receiver {
    pub url: String,
    posts: mpsc::UnboundedReceiver<(http::Request<Bytes>, oneshot::Sender<u16>)>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook?token=hidden", listener.local_addr().unwrap());
        let (sender, posts) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let sender = sender.clone();
                let service = service_fn(move |request: http::Request<Incoming>| {
                    let sender = sender.clone();
                    async move {
                        let ((head, body), (answer, status)) =
                            (request.into_parts(), oneshot::channel());
                        sender.send((
                            http::Request::from_parts(head, body.collect().await?.to_bytes()),
                            answer,
                        ))?;
                        anyhow::Ok(
                            http::Response::builder()
                                .status(status.await?)
                                .body(Empty::<Bytes>::new())?,
                        )
                    }
                });
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(socket), service),
                );
            }
        });
        Self { url, posts }
    }

    /// The next event, with its signature checked.
    pub async fn answer(&mut self, status: u16) -> Value {
        let (request, answer) = within("an event", self.posts.recv()).await.unwrap();
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), request.body());
        assert_eq!(request.headers()["x-nacre-signature"], format!("sha256={}", hex::encode(tag)));
        answer.send(status).unwrap();
        serde_json::from_slice(request.body()).unwrap()
    }
}

#[tokio::test]
async fn events_are_signed_retried_in_order_and_hold_up_no_write() {
    let mut receiver = Receiver::start().await;
    let server = Server::start_with(&[
        ("NACRE_WEBHOOK_URLS", &receiver.url),
        ("NACRE_WEBHOOK_SECRET", SECRET),
    ])
    .await;
    let client = Raw::connect(&server).await;
    client.register("cart", at(1)).await;
    client.publish("a", "password=swordfish").await;
    client.ok("ConfigRemoveRequest", json!({ "dataId": "a", "group": "G" })).await;

    let published = receiver.answer(503).await;
    assert_eq!(
        [&published["event"], &published["namespace"], &published["dataId"]],
        ["config.published", "public", "a"]
    );
    assert!(!published.to_string().contains("swordfish"));
    assert_eq!(receiver.answer(302).await, published);
    assert_eq!(receiver.answer(204).await, published);
    assert_eq!(receiver.answer(200).await["event"], "config.removed");

    client.register("cart", json!({ "ip": "127.0.0.1", "port": 1, "healthy": false })).await;
    let lost = receiver.answer(200).await;
    assert_eq!([&lost["event"], &lost["service"]], ["service.unavailable", "cart"]);
    assert!(!server.log().contains("hidden") && !server.log().contains(SECRET));
}

/// Takes events until one is about `subject`, and fails on any that is about the same thing as an earlier one.
async fn hear(receiver: &mut Receiver, heard: &mut Vec<String>, subject: &str) {
    while !heard.iter().any(|it| it.starts_with(subject)) {
        let event = receiver.answer(200).await;
        let about = event["dataId"].as_str().or(event["service"].as_str()).unwrap().to_owned();
        assert!(!heard.contains(&about), "sent twice: {event}");
        heard.push(about);
    }
}

#[tokio::test]
async fn one_node_of_a_cluster_sends_each_event_whoever_leads() {
    let mut receiver = Receiver::start().await;
    let variables = [("NACRE_WEBHOOK_URLS", &*receiver.url), ("NACRE_WEBHOOK_SECRET", SECRET)];
    let mut cluster = Cluster::start_with(3, &variables).await;
    let (first_leader, mut heard) = (cluster.leader(0).await, Vec::new());
    for phase in ["whole", "bereaved", "rejoined"] {
        let nodes = Vec::from_iter((0..3).filter(|&it| phase != "bereaved" || it != first_leader));
        if phase == "bereaved" {
            cluster.kill(first_leader);
            for &node in &nodes {
                let has_moved = async || (cluster.leader(node).await != first_leader).then_some(());
                eventually("a new leader", has_moved).await;
            }
        } else if phase == "rejoined" {
            cluster.restart([first_leader]).await;
        }
        let connections = nodes.iter().map(|&node| Raw::connect(&cluster[node]));
        let clients = futures_util::future::join_all(connections).await;

        // Nodes look at services at intervals, and a busy one may miss a short life.
        for attempt in 1.. {
            let prefix = format!("{phase}-service");
            let names = Vec::from_iter((0..8).map(|it| format!("{prefix}-{attempt}-{it}")));
            for is_healthy in [true, false] {
                for (name, client) in names.iter().zip(clients.iter().cycle()) {
                    let instance = json!({ "ip": "127.0.0.1", "port": 1, "healthy": is_healthy });
                    client.register(name, instance).await;
                }
                tokio::time::sleep(Duration::from_millis(1200)).await;
            }
            let hearing = hear(&mut receiver, &mut heard, &prefix);
            if tokio::time::timeout(Duration::from_secs(1), hearing).await.is_ok() {
                break;
            }
            assert!(attempt < 20, "no event about a service");
        }
        for (number, client) in clients.iter().enumerate() {
            let data_id = format!("{phase}-config-{number}");
            client.publish(&data_id, "a").await;
            hear(&mut receiver, &mut heard, &data_id).await;
        }
        // Every node has then applied all of the above, which a new leader would otherwise report again.
        let last = format!("{phase}-config-{}", clients.len() - 1);
        for client in &clients {
            eventually("the last config", async || client.get(&last).await).await;
        }
    }
    let more = hear(&mut receiver, &mut heard, "nothing");
    assert!(tokio::time::timeout(Duration::from_millis(500), more).await.is_err());
}
