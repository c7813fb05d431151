//! What a client sends in a call, held to the limits of the intake.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::RecvStream;
use http_body::{Body, Frame};
use tonic::Status;

use crate::api::intake::{Intake, Share};
use crate::model::{Error, Result};

/// Before each message: a flag for compression and a length.
pub const PREFIX_BYTES: usize = 5;

pub fn poll_data(stream: &mut RecvStream, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes>>> {
    let broken = |error| Error::Unavailable(format!("the request broke off: {error}"));
    let Some(data) = ready!(stream.poll_data(cx).map_err(broken)?) else {
        return Poll::Ready(None);
    };
    stream.flow_control().release_capacity(data.len()).map_err(broken)?;
    Poll::Ready(Some(Ok(data)))
}

/// The status of a call that is turned away before it reaches a method.
pub fn refusal(error: Error) -> Status {
    match error {
        Error::Unavailable(reason) => Status::cancelled(reason),
        limit => Status::resource_exhausted(limit.to_string()),
    }
}

/// A body for tonic. A stream may rest between messages for as long as it likes, but not inside one.
pub struct RequestBody {
    stream: RecvStream,
    share: Share<Arc<Intake>>,
    message: Progress,
}

impl RequestBody {
    pub fn new(stream: RecvStream, intake: Arc<Intake>) -> Self {
        Self { stream, share: Share::new(intake), message: Progress::default() }
    }

    pub fn is_between_messages(&self) -> bool {
        self.message.received == 0
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes>>> {
        let data = match poll_data(&mut self.stream, cx)? {
            Poll::Ready(Some(data)) => data,
            Poll::Ready(None) => return Poll::Ready(None),
            Poll::Pending if self.is_between_messages() => return Poll::Pending,
            Poll::Pending => return self.share.poll_overdue(cx).map(|error| Some(Err(error))),
        };
        self.message.advance(&data);
        if self.message.received <= data.len() {
            self.share.clear();
        }
        self.share.grow(self.message.received.min(data.len()))?;
        Poll::Ready(Some(Ok(data)))
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        self.poll_next(cx).map_ok(Frame::data).map_err(refusal)
    }
}

/// How far the message that is arriving has come.
#[derive(Default)]
struct Progress {
    /// With its prefix.
    received: usize,
    length: u32,
}

impl Progress {
    fn advance(&mut self, mut data: &[u8]) {
        while let Some(&byte) = data.first() {
            let step = if self.received < PREFIX_BYTES {
                // The flag is shifted out again by the four bytes after it.
                self.length = self.length << 8 | u32::from(byte);
                1
            } else {
                data.len().min(PREFIX_BYTES + self.length as usize - self.received)
            };
            (data, self.received) = (&data[step..], self.received + step);
            if self.received == PREFIX_BYTES + self.length as usize {
                *self = Self::default();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_ends_are_found_wherever_the_stream_is_cut() {
        let stream =
            [&[1, 0, 0, 0, 2, 7, 7][..], &[0, 0, 0, 0, 0], &[0, 0, 0, 1, 0, 7, 7, 7]].concat();
        for cut in 0..stream.len() {
            let mut progress = Progress::default();
            progress.advance(&stream[..cut]);
            assert_eq!(progress.received == 0, [0, 7, 12].contains(&cut));
            progress.advance(&stream[cut..]);
            assert_eq!((progress.received, progress.length), (8, 256));
        }
    }
}
