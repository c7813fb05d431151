//! Nacre's store: a log in front of sled, and snapshots that can rebuild sled.
//!
//! A write is durable once the [`Log`] has synced it. The caller applies log entries to the
//! [`Tables`], which reach sled later, in checkpoints. sled is never trusted: it is checked on
//! opening and on every read, and the newest snapshot with the log after it can always replace it.
//! `docs/storage.md` has the formats and the promises.

pub mod archive;
mod block;
pub mod codec;
pub mod disk;
mod error;
mod folder;
mod log;
mod options;
mod record;
mod recovery;
mod replay;
mod restore;
mod scrub;
mod snapshots;
mod space;
mod stopped;
mod store;
mod tables;
mod usage;

pub use error::{Damage, Error};
pub use folder::PARTS;
pub use log::{Done, Entry, Log, Mark};
pub use options::Options;
pub use record::FORMAT;
pub use replay::Replay;
pub use snapshots::SnapshotFile;
pub use stopped::{Report, Stopped};
pub use store::Store;
pub use tables::{Batch, Frozen, Position, Tables};
pub use usage::Usage;
