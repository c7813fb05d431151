//! The records of a log segment.
//!
//! A segment is a header, then groups, then zeros. A group is what one sync made durable: a marker,
//! then records. A marker is written only once everything before it is synced, so a bad record with
//! a marker behind it is damage, and one without is a torn tail. A seal is a group with no entries,
//! which vouches for the last real group.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Entry, Mark};
use crate::{
    Error, codec,
    record::{self, Record, take_u64},
};

pub const EXTENSION: &str = "log";

const HEADER: u8 = 1;
const MARKER: u8 = 2;
const ENTRY: u8 = 3;
const VOTE: u8 = 4;
const COMMITTED: u8 = 5;
const TRUNCATE: u8 = 6;
const PURGE: u8 = 7;
const CONTINUED: u8 = 8;

pub const MARKER_SIZE: usize = record::HEADER + 24;

/// Everything but the entries. Each segment repeats it, so that older ones can be deleted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Facts {
    pub node_id: u64,
    pub vote: Option<Bytes>,
    pub committed: Option<Mark>,
    pub purged: Option<Mark>,
    /// The indexes of the entries held.
    pub held: Range<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    /// The address of the first group. Addresses count the bytes of all groups ever written.
    pub base: u64,
    /// Random, and repeated in markers, so that no entry's content can pass for one.
    pub salt: u64,
    /// The size of the file when it was made.
    pub filled: u64,
    pub facts: Facts,
}

impl Header {
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        record::put(&mut bytes, HEADER, &[&codec::encode(self)?]);
        Ok(bytes)
    }

    pub fn decode(record: &Record) -> Option<Self> {
        codec::decode(record.payload).ok().filter(|_| record.kind == HEADER)
    }
}

pub enum Item<'a> {
    /// `filled` is the synced size of the file, which shows up a file that was cut short later.
    Marker {
        salt: u64,
        offset: u64,
        filled: u64,
    },
    Entry {
        index: u64,
        time_ms: u64,
        data: &'a [u8],
    },
    Vote(&'a [u8]),
    Committed {
        index: u64,
        data: &'a [u8],
    },
    Truncate {
        from: u64,
    },
    Purge {
        index: u64,
        data: &'a [u8],
    },
    /// The next segment exists, so its absence is damage.
    Continued,
}

impl<'a> Item<'a> {
    pub fn entry(entry: &'a Entry) -> Self {
        Self::Entry { index: entry.index, time_ms: entry.time_ms, data: &entry.data }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let le = u64::to_le_bytes;
        match *self {
            Self::Marker { salt, offset, filled } => {
                record::put(out, MARKER, &[&le(salt), &le(offset), &le(filled)])
            }
            Self::Entry { index, time_ms, data } => {
                record::put(out, ENTRY, &[&le(index), &le(time_ms), data])
            }
            Self::Vote(data) => record::put(out, VOTE, &[data]),
            Self::Committed { index, data } => record::put(out, COMMITTED, &[&le(index), data]),
            Self::Truncate { from } => record::put(out, TRUNCATE, &[&le(from)]),
            Self::Purge { index, data } => record::put(out, PURGE, &[&le(index), data]),
            Self::Continued => record::put(out, CONTINUED, &[]),
        }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    pub fn decode(record: &Record<'a>) -> Option<Self> {
        match record.kind {
            VOTE => return Some(Self::Vote(record.payload)),
            CONTINUED => return Some(Self::Continued),
            _ => {}
        }
        let (first, data) = take_u64(record.payload)?;
        match record.kind {
            MARKER => {
                let (offset, rest) = take_u64(data)?;
                Some(Self::Marker { salt: first, offset, filled: take_u64(rest)?.0 })
            }
            ENTRY => {
                take_u64(data).map(|(time_ms, data)| Self::Entry { index: first, time_ms, data })
            }
            COMMITTED => Some(Self::Committed { index: first, data }),
            TRUNCATE => Some(Self::Truncate { from: first }),
            PURGE => Some(Self::Purge { index: first, data }),
            _ => None,
        }
    }
}
