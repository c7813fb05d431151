//! What a UDP push and its ack look like.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Deserialize;

use crate::api::json::{Json, Text};
use crate::api::list;
use crate::naming::{Answer, Interest, Protocol};

const GZIP_FROM_BYTES: usize = 1024;

/// The same for every subscriber to one version of a list, so it is compressed once.
pub struct Datagram {
    /// What the ack repeats.
    pub token: u64,
    pub bytes: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Ack<'a> {
    r#type: Text<'a>,
    last_ref_time: Text<'a>,
}

impl Datagram {
    pub fn of(interest: &Interest, answer: &Answer, poll_ms: i64) -> Self {
        static NEXT_TOKEN: AtomicU64 = AtomicU64::new(1);
        let mut bytes = answer.listing.encoded(Protocol::Udp, || {
            let token = NEXT_TOKEN.fetch_add(1, Relaxed);
            let (mut data, mut push) = (Json::default(), Json::default());
            list::begin(&mut data, &interest.service, &interest.clusters, answer, poll_ms);
            data.0.extend_from_slice(&list::hosts(&interest.service, &answer.listing));
            data.raw("}");
            push.raw(r#"{"type":"dom","lastRefTime":"#).value(&token);
            push.raw(r#","data":"#).value(&String::from_utf8_lossy(&data.0)).raw("}");
            [&token.to_be_bytes(), &*packed(push.0)].concat().into()
        });
        Self { token: bytes.get_u64(), bytes }
    }
}

fn packed(json: Vec<u8>) -> Vec<u8> {
    if json.len() < GZIP_FROM_BYTES {
        return json;
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&json).and_then(|()| gzip.finish()).expect("memory takes any write")
}

/// The token, if this is an ack.
pub fn read_ack(bytes: &[u8]) -> Option<u64> {
    let ack: Ack = serde_json::from_slice(bytes).ok()?;
    ack.last_ref_time.parse().ok().filter(|_| &*ack.r#type == "push-ack")
}
