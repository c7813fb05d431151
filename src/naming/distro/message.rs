//! What nodes say to each other. Any message may be lost, repeated or overtaken.

use serde::{Deserialize, Serialize};

use crate::naming::claim::Run;
use crate::naming::journal::Record;

const BATCH_BYTES: usize = 512 << 10;

/// How many changes of a run a copy holds.
pub type Seq = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Deltas(Deltas),
    Digest(Digest),
    Want(Want),
    Chunk(Chunk),
}

/// The changes of `run` from number `after + 1` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deltas {
    pub run: Run,
    pub after: Seq,
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    /// The sender has finished its first load, and so owns its share of the services.
    pub loaded: bool,
    pub copies: Vec<Summary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub run: Run,
    pub seq: Seq,
    /// The sender is that run, or has just heard from it.
    pub alive: bool,
    pub gone: bool,
    /// Until the sender drops the copy, unless it hears more.
    pub left_ms: u64,
}

/// Asks for what follows `have`. It is answered with one message, so the asker sets the pace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Want {
    pub run: Run,
    pub have: Seq,
    /// The transfer under way, and how many of its records have arrived.
    pub resume: Option<(u64, usize)>,
}

/// A part of a whole copy, as it stood at `seq`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub run: Run,
    pub seq: Seq,
    pub transfer: u64,
    pub offset: usize,
    pub is_last: bool,
    pub records: Vec<Record>,
}

/// Takes as many records as suit one message.
pub fn batch(records: &mut impl Iterator<Item = Record>) -> Vec<Record> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(record) = records.next()
    {
        bytes += record.weight();
        batch.push(record);
    }
    batch
}

pub fn batches(records: Vec<Record>) -> impl Iterator<Item = Vec<Record>> {
    let mut records = records.into_iter();
    std::iter::from_fn(move || Some(batch(&mut records)).filter(|batch| !batch.is_empty()))
}
