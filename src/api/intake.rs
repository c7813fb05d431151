//! Bounds the memory and the time that unfinished requests take, on every protocol.

use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::time::{Sleep, sleep};

use crate::model::{Error, Limits, Result};

/// Larger requests leave a quarter of the room free, so that they never crowd out beats and reads.
const SMALL_BYTES: usize = 64 << 10;

pub struct Intake {
    limits: Limits,
    pending_bytes: AtomicUsize,
}

impl Intake {
    pub fn new(limits: Limits) -> Self {
        Self { limits, pending_bytes: AtomicUsize::new(0) }
    }
}

/// One request's part of the room. It is given back on drop.
pub struct Share<I: Deref<Target = Intake>> {
    intake: I,
    bytes: usize,
    /// Set once the request has had to be waited for.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl<I: Deref<Target = Intake>> Share<I> {
    pub fn new(intake: I) -> Self {
        Self { intake, bytes: 0, deadline: None }
    }

    /// Refuses a request of this size before it is read.
    pub fn expect(&self, bytes: u64) -> Result<()> {
        let limit = self.intake.limits.request_bytes();
        if bytes > limit as u64 {
            return Err(Error::invalid(
                "body",
                format_args!("is larger than the limit of {limit} bytes"),
            ));
        }
        Ok(())
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        let pending = self.intake.pending_bytes.fetch_add(bytes, Relaxed) + bytes;
        let limit = self.intake.limits.pending_bytes;
        if pending > limit - if self.bytes > SMALL_BYTES { limit / 4 } else { 0 } {
            let reason = format!(
                "unfinished requests fill the limit of {limit} bytes (max_pending_size); try again"
            );
            return Err(Error::Overloaded(reason));
        }
        self.expect(self.bytes as u64)
    }

    /// For a request that has begun and is not whole: ready once it has taken too long.
    pub fn poll_overdue(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        let patience = self.intake.limits.slow_client;
        let deadline = self.deadline.get_or_insert_with(|| Box::pin(sleep(patience)));
        deadline.as_mut().poll(cx).map(|()| {
            Error::invalid(
                "body",
                format_args!(
                    "did not arrive within the limit of {patience:?} (slow_client_timeout)"
                ),
            )
        })
    }

    /// Gives the room back, ready for the next request of a stream.
    pub fn clear(&mut self) {
        if self.bytes > 0 {
            self.intake.pending_bytes.fetch_sub(std::mem::take(&mut self.bytes), Relaxed);
        }
        self.deadline = None;
    }

    /// Reads a whole body. One that arrives in one piece is not copied.
    pub async fn gather(
        &mut self,
        mut next: impl FnMut(&mut Context<'_>) -> Poll<Option<Result<Bytes>>>,
    ) -> Result<Bytes> {
        let (mut first, mut joined) = (Bytes::new(), Vec::new());
        poll_fn(|cx| {
            while let Poll::Ready(piece) = next(cx)? {
                let Some(piece) = piece else { return Poll::Ready(Ok(())) };
                self.grow(piece.len())?;
                if first.is_empty() && joined.is_empty() {
                    first = piece;
                } else if !piece.is_empty() {
                    joined.extend_from_slice(&std::mem::take(&mut first));
                    joined.extend_from_slice(&piece);
                }
            }
            self.poll_overdue(cx).map(Err)
        })
        .await?;
        self.deadline = None;
        Ok(if joined.is_empty() { first } else { joined.into() })
    }
}

impl<I: Deref<Target = Intake>> Drop for Share<I> {
    fn drop(&mut self) {
        self.clear();
    }
}
