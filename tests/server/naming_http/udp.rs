//! Pushes to 1.x subscribers.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::net::UdpSocket;

use super::{assert_has, json, list, ok, register};
use crate::support::raw::{self, Raw, ports};
use crate::support::{Server, eventually, within};

struct Subscriber(UdpSocket);

struct Push {
    from: SocketAddr,
    token: Value,
    was_gzipped: bool,
    list: Value,
}

impl Subscriber {
    async fn new() -> Self {
        Self(UdpSocket::bind("127.0.0.1:0").await.unwrap())
    }

    /// Claims an address that is not its own, as a client behind NAT does. Gives the period that it is told.
    async fn poll(&self, server: &Server) -> Value {
        let port = self.0.local_addr().unwrap().port();
        let more = format!("udpPort={port}&clientIP=127.9.9.9&clusters=DEFAULT&app=shop");
        list(server, &more).await["cacheMillis"].take()
    }

    async fn is_told_to_poll_every(&self, server: &Server, ms: u64) {
        eventually("the poll period", async || (self.poll(server).await == ms).then_some(())).await;
    }

    async fn next(&self) -> Push {
        let mut buffer = vec![0; 64 << 10];
        let (length, from) = within("a push", self.0.recv_from(&mut buffer)).await.unwrap();
        let was_gzipped = buffer.starts_with(&[0x1f, 0x8b]);
        let mut push: Value = match was_gzipped {
            true => serde_json::from_reader(flate2::read::GzDecoder::new(&buffer[..length])),
            false => serde_json::from_slice(&buffer[..length]),
        }
        .unwrap();
        assert_eq!(push["type"], "dom");
        let list = serde_json::from_str(push["data"].as_str().unwrap()).unwrap();
        Push { from, token: push["lastRefTime"].take(), was_gzipped, list }
    }

    async fn ack(&self, push: &Push, token: Value) {
        let ack = json!({ "type": "push-ack", "lastRefTime": token, "data": "" });
        self.0.send_to(ack.to_string().as_bytes(), push.from).await.unwrap();
    }

    /// Acks pushes, as Java does, until one lists exactly these ports.
    async fn pushed_ports(&self, wanted: &[u64]) -> Push {
        loop {
            let push = self.next().await;
            self.ack(&push, push.token.to_string().into()).await;
            if ports(&push.list) == wanted {
                return push;
            }
        }
    }
}

#[tokio::test]
async fn changes_are_pushed_and_large_ones_are_gzipped() {
    let (server, subscriber) = (Server::start().await, Subscriber::new().await);
    assert_eq!(subscriber.poll(&server).await, 3000);
    let first = subscriber.pushed_ports(&[]).await;
    assert!(!first.was_gzipped);
    assert_has(&first.list, json!({ "name": "DEFAULT_GROUP@@s", "clusters": "DEFAULT" }));
    subscriber.is_told_to_poll_every(&server, 10_000).await;

    let sdk = Raw::connect(&server).await;
    sdk.register("s", raw::at(1)).await;
    for (port, more) in [(2, "healthy=false"), (3, "clusterName=other"), (4, "")] {
        register(&server, port, more).await;
    }
    let last = subscriber.pushed_ports(&[1, 2, 4]).await;
    assert!(last.was_gzipped);
    assert!(last.list["lastRefTime"].as_u64() > first.list["lastRefTime"].as_u64());

    let row = json!({ "ip": "127.0.0.1", "app": "shop", "cluster": "DEFAULT", "serviceName": "DEFAULT_GROUP@@s" });
    let subscribers = json(&server, "GET /v1/ns/service/subscribers?serviceName=s").await;
    assert_has(&subscribers, json!({ "count": 1, "subscribers": [row] }));
}

#[tokio::test]
async fn a_push_without_its_ack_is_repeated_with_the_current_list() {
    let (server, subscriber) = (Server::start().await, Subscriber::new().await);
    subscriber.poll(&server).await;
    let first = subscriber.next().await;
    subscriber.ack(&first, "987654321".into()).await;
    subscriber.0.send_to(b"\xff{", first.from).await.unwrap();
    Subscriber::new().await.ack(&first, first.token.clone()).await;
    assert_eq!(subscriber.next().await.token, first.token);
    assert_eq!(subscriber.poll(&server).await, 3000);

    register(&server, 1, "").await;
    let mut push = subscriber.next().await;
    while ports(&push.list) != [1] {
        push = subscriber.next().await;
    }
    // Node acks with a number.
    subscriber.ack(&push, push.token.clone()).await;
    subscriber.is_told_to_poll_every(&server, 10_000).await;

    // Pushes stop arriving, as when a list outgrows the client's buffer.
    register(&server, 2, "").await;
    subscriber.is_told_to_poll_every(&server, 3000).await;
}

#[tokio::test]
async fn with_pushes_switched_off_nobody_subscribes() {
    let (server, subscriber) = (Server::start().await, Subscriber::new().await);
    ok(&server, "PUT /v1/ns/operator/switches?entry=pushEnabled&value=false").await;
    assert_eq!(subscriber.poll(&server).await, 3000);
    assert_eq!(json(&server, "GET /v1/ns/service/subscribers?serviceName=s").await["count"], 0);
}
