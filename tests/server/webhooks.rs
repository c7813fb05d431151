//! Webhooks, against a receiver that the test runs.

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
use crate::support::{Server, within};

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
