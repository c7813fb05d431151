//! A message to an SDK.

use std::fmt::Display;

use bytes::{BufMut, Bytes};
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

use crate::api::json::Json;

/// Its JSON is `own` followed by `shared`, which is encoded once for all clients.
pub struct Message {
    pub kind: &'static str,
    pub own: Vec<u8>,
    pub shared: Bytes,
}

/// The start of a successful reply. Some SDKs read one of these fields and some another.
pub fn success() -> Json {
    let mut json = Json::with_capacity(384);
    json.raw(r#"{"resultCode":200,"errorCode":0,"success":true"#);
    json
}

/// The start of a failed reply.
pub fn failure(code: u16, message: impl Display) -> Json {
    let mut json = Json::default();
    json.raw(r#"{"resultCode":500,"errorCode":"#).value(&code);
    json.raw(r#","success":false,"message":"#).value(&message.to_string());
    json
}

/// The start of a push. Without `headers` the Rust SDK drops it, and without `requestId` the Go SDK panics.
pub fn push(id: u64, module: &str) -> Json {
    let mut json = Json::with_capacity(384);
    json.raw(r#"{"headers":{},"requestId":""#).value(&id).raw(r#"","module":"#).value(module);
    json
}

/// The JSON of a message whose kind is yet to be given.
pub struct Fields {
    pub own: Json,
    pub shared: Bytes,
}

impl Fields {
    /// Ends the object that `json` began.
    pub fn close(mut json: Json) -> Self {
        json.raw("}");
        Self { own: json, shared: Bytes::new() }
    }

    pub fn named(self, kind: &'static str) -> Message {
        Message { kind, own: self.own.0, shared: self.shared }
    }
}

/// Writes the `Payload` of `nacos.proto` field by field, so that `shared` comes last and need not be copied.
impl Message {
    pub fn encoded_len(&self) -> usize {
        field_len(field_len(self.kind.len())) + field_len(field_len(self.json_len()))
    }

    /// Everything but `shared`.
    pub fn encode_start(&self, out: &mut impl BufMut) {
        const METADATA_TYPE: (u32, u32) = (2, 3);
        const BODY_VALUE: (u32, u32) = (3, 2);
        begin_nested(METADATA_TYPE, self.kind.len(), out);
        out.put_slice(self.kind.as_bytes());
        begin_nested(BODY_VALUE, self.json_len(), out);
        out.put_slice(&self.own);
    }

    fn json_len(&self) -> usize {
        self.own.len() + self.shared.len()
    }
}

fn field_len(bytes: usize) -> usize {
    1 + encoded_len_varint(bytes as u64) + bytes
}

fn begin_nested((outer, inner): (u32, u32), bytes: usize, out: &mut impl BufMut) {
    for (tag, length) in [(outer, field_len(bytes)), (inner, bytes)] {
        encode_key(tag, WireType::LengthDelimited, out);
        encode_varint(length as u64, out);
    }
}
