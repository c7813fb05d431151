//! The messages that arrive on an SDK's stream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::StreamExt;
use http_body::{Body, Frame};
use parking_lot::Mutex;
use tonic::codec::BufferSettings;
use tonic::{Status, Streaming};
use tonic_prost::ProstDecoder;

use super::request_body::{RequestBody, refusal};
use crate::wire::nacos::Payload;

/// Nothing but a setup and acks arrives here.
const MESSAGE_BYTES: usize = 256 << 10;

/// A decoder keeps a buffer as large as its largest message, so one lasts only while messages are arriving.
pub struct Incoming {
    body: Arc<Mutex<RequestBody>>,
    decoder: Option<Box<Streaming<Payload>>>,
}

/// What one decoder reads.
struct Arriving {
    first: Option<Bytes>,
    rest: Arc<Mutex<RequestBody>>,
}

impl Incoming {
    pub fn new(body: RequestBody) -> Self {
        Self { body: Arc::new(Mutex::new(body)), decoder: None }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Payload, Status>>> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => {
                let first = ready!(self.body.lock().poll_next(cx).map_err(refusal)?);
                if first.is_none() {
                    return Poll::Ready(None);
                }
                let data = Arriving { first, rest: self.body.clone() };
                let unbuffered = ProstDecoder::new(BufferSettings::new(0, 0));
                let decoder = Streaming::new_request(unbuffered, data, None, Some(MESSAGE_BYTES));
                self.decoder.insert(decoder.into())
            }
        };
        let next = decoder.poll_next_unpin(cx);
        if next.is_pending() && self.body.lock().is_between_messages() {
            self.decoder = None;
        }
        next
    }
}

impl Body for Arriving {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        match self.first.take() {
            Some(first) => Poll::Ready(Some(Ok(Frame::data(first)))),
            None => Pin::new(&mut *self.rest.lock()).poll_frame(cx),
        }
    }
}
