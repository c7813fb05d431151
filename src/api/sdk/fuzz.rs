//! What `crate::fuzz` runs on the SDKs' messages.

use bytes::Bytes;
use prost::Message as _;

use super::request::Request;
use super::{config, naming};
use crate::wire::nacos::{Body, Payload};

/// The input is a whole payload, or else the JSON inside one: a fuzzer would rarely keep the lengths right.
pub fn sdk_payload(input: &[u8]) -> bool {
    let value = Bytes::copy_from_slice(input);
    let bare = Payload { metadata: None, body: Some(Body { value: value.clone() }) };
    let request = Request::from(Payload::decode(value).unwrap_or(bare));
    let is_json = request.syntax_error().is_none();
    let _ = request.header("notify");
    (config::fuzz(&request).is_ok() | naming::fuzz(&request).is_ok()) && is_json
}
