//! The protobuf envelope of the SDK protocol, and gRPC's framing of it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use prost::Message as _;

/// A compression flag and a length.
const PREFIX: usize = 5;

#[derive(prost::Message)]
struct Payload {
    #[prost(message, required, tag = "2")]
    metadata: Metadata,
    #[prost(message, required, tag = "3")]
    body: Any,
}

#[derive(prost::Message)]
struct Metadata {
    #[prost(string, tag = "3")]
    kind: String,
    #[prost(btree_map = "string, string", tag = "7")]
    headers: BTreeMap<String, String>,
    #[prost(string, tag = "8")]
    client_ip: String,
}

#[derive(prost::Message)]
struct Any {
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

/// An answer or a push.
#[derive(Clone)]
pub struct Message {
    /// The Java class name.
    pub kind: String,
    pub json: Bytes,
}

pub fn encode(kind: &str, headers: &[(&str, &str)], json: String) -> Bytes {
    let headers =
        headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let metadata = Metadata { kind: kind.to_owned(), headers, client_ip: "127.0.0.1".to_owned() };
    frame(&Payload { metadata, body: Any { value: json.into() } })
}

/// The same request with one more header.
pub fn with_header(request: &Bytes, name: &str, value: &str) -> Result<Bytes> {
    let mut payload = Payload::decode(request.slice(PREFIX..))?;
    payload.metadata.headers.insert(name.to_owned(), value.to_owned());
    Ok(frame(&payload))
}

fn frame(payload: &Payload) -> Bytes {
    let length = payload.encoded_len();
    let mut frame = Vec::with_capacity(PREFIX + length);
    frame.put_u8(0);
    frame.put_u32(length as u32);
    payload.encode(&mut frame).expect("a vector grows as needed");
    frame.into()
}

/// Cuts a stream's bytes into messages.
#[derive(Default)]
pub struct Decoder(BytesMut);

impl Decoder {
    pub fn feed(&mut self, chunk: &[u8]) {
        self.0.extend_from_slice(chunk);
    }

    pub fn take(&mut self) -> Result<Option<Message>> {
        let Some(mut prefix) = self.0.get(..PREFIX) else { return Ok(None) };
        ensure!(prefix.get_u8() == 0, "the message is compressed");
        let end = PREFIX + prefix.get_u32() as usize;
        if self.0.len() < end {
            self.0.reserve(end - self.0.len());
            return Ok(None);
        }
        let payload = Payload::decode(self.0.split_to(end).freeze().slice(PREFIX..))?;
        Ok(Some(Message { kind: payload.metadata.kind, json: payload.body.value }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_numbers_are_those_of_nacos() {
        let expected = b"\0\0\0\0\x16\x12\x0e\x1a\x01K\x42\x09127.0.0.1\x1a\x04\x12\x02{}";
        assert_eq!(encode("K", &[], "{}".to_owned()), expected[..]);
    }

    #[test]
    fn messages_survive_any_chunking() {
        let bytes =
            [encode("A", &[("app", "x")], "{}".to_owned()), encode("B", &[], "[1]".to_owned())]
                .concat();
        for size in 1..=bytes.len() {
            let mut decoder = Decoder::default();
            let mut seen = Vec::new();
            for chunk in bytes.chunks(size) {
                decoder.feed(chunk);
                while let Some(message) = decoder.take().unwrap() {
                    seen.push((message.kind, message.json));
                }
            }
            assert_eq!(seen, [("A".to_owned(), "{}".into()), ("B".to_owned(), "[1]".into())]);
        }
    }
}
