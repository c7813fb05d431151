//! Finds out that a client has gone without closing its socket. Every gRPC library answers HTTP/2 pings by itself.

use std::time::Duration;

use h2::{Ping, PingPong};
use tokio::time::{Instant, sleep, timeout_at};

const INTERVAL: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(15);
/// A timer that is this late shows that the server itself was paused.
const OWN_PAUSE: Duration = Duration::from_secs(2);

/// Resolves once a ping goes unanswered.
pub async fn unanswered(mut pings: PingPong) {
    loop {
        sleep(INTERVAL).await;
        let mut pong = std::pin::pin!(pings.ping(Ping::opaque()));
        loop {
            let deadline = Instant::now() + PATIENCE;
            match timeout_at(deadline, &mut pong).await {
                Ok(Ok(_)) => break,
                Err(_) if deadline.elapsed() >= OWN_PAUSE => {}
                Ok(Err(_)) | Err(_) => return,
            }
        }
    }
}
