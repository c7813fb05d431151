//! Delivers events to one URL, in order.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url};
use ring::hmac;
use tokio::sync::mpsc;

use crate::admin::outbound;

const MOST_WAITING: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// About eight minutes in all.
const PAUSES_S: [u64; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];

struct Receiver {
    /// Its place in the settings. Logs give this and not the URL, which may hold a token.
    number: usize,
    url: Url,
    client: Client,
    key: hmac::Key,
}

pub fn start_all(urls: Vec<Url>, secret: &str) -> anyhow::Result<Vec<mpsc::Sender<Bytes>>> {
    let (client, key) =
        (outbound::client(TIMEOUT)?, hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
    let start = |(number, url)| {
        let (queue, mut waiting) = mpsc::channel(MOST_WAITING);
        let receiver = Receiver { number, url, client: client.clone(), key: key.clone() };
        tokio::spawn(async move {
            while let Some(body) = waiting.recv().await {
                receiver.deliver(body).await;
            }
        });
        queue
    };
    Ok((1..).zip(urls).map(start).collect())
}

impl Receiver {
    async fn deliver(&self, body: Bytes) {
        let mut pauses = PAUSES_S.into_iter();
        while let Err(error) = self.post(body.clone()).await {
            let Some(pause) = pauses.next() else {
                return tracing::error!(webhook = self.number, error, "giving up on an event");
            };
            tracing::warn!(
                webhook = self.number,
                error,
                "an event was not taken, and will be sent again"
            );
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
    }

    async fn post(&self, body: Bytes) -> Result<(), String> {
        let signature = format!("sha256={}", hex::encode(hmac::sign(&self.key, &body)));
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let status = request
            .header("x-nacre-signature", signature)
            .body(body)
            .send()
            .await
            .map_err(outbound::describe)?
            .status();
        if status.is_success() { Ok(()) } else { Err(format!("the answer was {status}")) }
    }
}
