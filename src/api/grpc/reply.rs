//! The gRPC framing of what is sent to an SDK. tonic's encoder would copy a shared message for each client, and keep
//! a buffer of that size for as long as the connection lasts.

use bytes::{BufMut, Bytes};
use h2::SendStream;
use h2::server::SendResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use tonic::Status;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::request_body::PREFIX_BYTES;
use crate::api::sdk::Message;

/// Up to this size, copying the shared part of a message is cheaper than a frame of its own.
const COPIED_BYTES: usize = 8 << 10;

pub struct Reply(pub SendStream<Bytes>);

impl Reply {
    pub fn begin(mut respond: SendResponse<Bytes>) -> Result<Self, h2::Error> {
        let mut head = http::Response::new(());
        head.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
        respond.send_response(head, false).map(Self)
    }

    pub fn send(&mut self, message: Message) -> Result<(), h2::Error> {
        let (length, is_copied) = (message.encoded_len(), message.shared.len() <= COPIED_BYTES);
        let mut frame = Vec::with_capacity(
            PREFIX_BYTES + length - if is_copied { 0 } else { message.shared.len() },
        );
        frame.put_u8(0);
        frame.put_u32(length as u32);
        message.encode_start(&mut frame);
        if is_copied {
            frame.put_slice(&message.shared);
            return self.0.send_data(frame.into(), false);
        }
        self.0.send_data(frame.into(), false)?;
        self.0.send_data(message.shared, false)
    }

    pub fn succeed(mut self) -> Result<(), h2::Error> {
        let mut trailers = HeaderMap::with_capacity(1);
        trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
        self.0.send_trailers(trailers)
    }

    pub fn fail(mut self, status: &Status) -> Result<(), h2::Error> {
        let mut trailers = HeaderMap::new();
        status.add_header(&mut trailers).map_err(super::bridge::broken)?;
        self.0.send_trailers(trailers)
    }
}
