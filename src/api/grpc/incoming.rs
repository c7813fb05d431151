//! The messages that arrive on an SDK's stream.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::StreamExt;
use http_body::{Body, Frame};
use parking_lot::Mutex;
use tonic::codec::BufferSettings;
use tonic::{Status, Streaming};
use tonic_prost::ProstDecoder;

use super::request_body::RequestBody;
use crate::wire::nacos::Payload;

/// Nothing but a setup and acks arrives here.
const MESSAGE_BYTES: usize = 256 << 10;

/// A decoder keeps a buffer as large as its largest message, so one lasts only while messages are arriving.
pub struct Incoming {
    body: Lent,
    decoder: Option<Box<Streaming<Payload>>>,
}

#[derive(Clone)]
struct Lent(Arc<Mutex<RequestBody>>);

impl Incoming {
    pub fn new(body: RequestBody) -> Self {
        Self { body: Lent(Arc::new(Mutex::new(body))), decoder: None }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Payload, Status>>> {
        let decoder = self.decoder.get_or_insert_with(|| {
            let unbuffered = ProstDecoder::new(BufferSettings::new(0, 0));
            Streaming::new_request(unbuffered, self.body.clone(), None, Some(MESSAGE_BYTES)).into()
        });
        let next = decoder.poll_next_unpin(cx);
        if next.is_pending() && self.body.0.lock().is_between_messages() {
            self.decoder = None;
        }
        next
    }
}

impl Body for Lent {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        Pin::new(&mut *self.0.lock()).poll_frame(cx)
    }
}
