//! How nodes reach each other: gRPC inside mutual TLS.

mod dial;
mod port;
mod question;
mod tls;

use std::time::Duration;

pub use dial::{DialError, Dialer};
pub use port::{Services, serve};
pub use question::{Answers, Question, Unanswered, ask, pack, unpack};
pub use tls::Keys;

/// Room for a full batch of log entries that ends with the largest config.
pub const MESSAGE_BYTES: usize = 256 << 20;
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;
/// Pings end a dead connection, and with it all of its calls.
const PING_PERIOD: Duration = Duration::from_secs(1);
const PING_PATIENCE: Duration = Duration::from_secs(4);
