//! Finds out that a client has gone without closing its socket. Every gRPC library answers HTTP/2 pings by itself.

use std::sync::Arc;
use std::time::Duration;

use h2::{Ping, PingPong};

use crate::api::sdk::Session;

const INTERVAL: Duration = Duration::from_secs(5);

pub async fn keep_pinging(mut pings: PingPong, session: Arc<Session>) -> Result<(), h2::Error> {
    loop {
        session.silence.ponged();
        tokio::time::sleep(INTERVAL).await;
        pings.ping(Ping::opaque()).await?;
    }
}
