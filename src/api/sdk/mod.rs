//! The protocol of the Nacos 2 and 3 SDKs: JSON messages inside one gRPC method, and a stream for pushes.
//!
//! What we write suits every SDK at once: no null, no quoted number, and every field that any of them requires, in
//! failures too.

mod callers;
mod config;
mod dispatch;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod listening;
mod lock;
mod message;
mod naming;
mod outbox;
mod pushes;
mod request;
mod session;
mod sessions;
mod silence;
mod stream;
mod watch;

pub use dispatch::request_types;
pub use message::Message;
pub use session::{Order, Session};
pub use sessions::Sessions;
pub use stream::Exchange;

pub const UNARY_PATH: &str = "/Request/request";
pub const STREAM_PATH: &str = "/BiRequestStream/requestBiStream";
