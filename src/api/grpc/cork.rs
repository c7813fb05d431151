//! Holds back what `h2` writes until the connection's task has nothing more to do.
//!
//! Left alone, `h2` makes a system call for each frame above a few hundred bytes, and that call costs more than the
//! rest of a request.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::bursts::{Bursts, Loaded};
use super::relay::Relay;

/// Past this, a write waits for the socket.
const HELD_BYTES: usize = 128 << 10;
/// More than this leaves at once, while it is still in the cache.
const BURST_BYTES: usize = 8 << 10;

/// `h2` owns one handle and the task another. Only a burst uses a third, so the lock is hardly ever contended.
pub struct Cork<S>(Arc<Mutex<Held<S>>>);

struct Held<S> {
    socket: S,
    bytes: BytesMut,
    has_pushes: bool,
}

impl<S: AsyncWrite + Unpin> Held<S> {
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.bytes.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(cx, &self.bytes))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.bytes.advance(written),
            }
        }
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn send(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        if self.poll_drain(cx)?.is_ready() {
            // Most connections are idle most of the time, and then hold no buffer.
            self.bytes = BytesMut::new();
        }
        Ok(())
    }
}

impl<S: AsyncWrite + Unpin + Send> Loaded for Mutex<Held<S>> {
    fn send(&self, cx: &mut Context<'_>) {
        // The bytes stay, so the connection's own task meets the failure again and ends with it.
        if self.lock().send(cx).is_err() {
            cx.waker().wake_by_ref();
        }
    }
}

impl<S: AsyncWrite + Unpin + Send + 'static> Cork<S> {
    pub fn new(socket: S) -> Self {
        Self(Arc::new(Mutex::new(Held { socket, bytes: BytesMut::new(), has_pushes: false })))
    }

    /// What is written in this turn may leave in a burst with other connections' pushes.
    pub fn note_pushes(&self) {
        self.0.lock().has_pushes = true;
    }

    /// Runs `work` until it has nothing more to do, and then sends what it wrote.
    pub async fn drive<T>(
        &self,
        bursts: &Arc<Bursts>,
        mut work: impl Future<Output = T> + Unpin,
    ) -> io::Result<T> {
        let relay = Relay::new();
        poll_fn(|cx| {
            let progress = relay.poll(cx, |cx| work.poll_unpin(cx));
            let mut held = self.0.lock();
            let may_wait = std::mem::take(&mut held.has_pushes) && progress.is_pending();
            if may_wait && (1..=BURST_BYTES).contains(&held.bytes.len()) {
                drop(held);
                bursts.join(self.0.clone(), cx.waker().clone());
            } else {
                held.send(cx)?;
            }
            progress.map(Ok)
        })
        .await
    }
}

impl<S> Clone for Cork<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Cork<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().socket).poll_read(cx, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Cork<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut held = self.0.lock();
        if held.bytes.len() >= HELD_BYTES {
            ready!(held.poll_drain(cx))?;
        }
        held.bytes.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut held = self.0.lock();
        ready!(held.poll_drain(cx))?;
        Pin::new(&mut held.socket).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
    use tokio::task::JoinHandle;

    use super::*;

    const PUSH: &[u8] = b"a config has changed";

    /// A connection that pushes once and then waits, and its client's end, which has room for `room` bytes.
    fn pushing(bursts: &Arc<Bursts>, room: usize) -> (JoinHandle<io::Result<()>>, DuplexStream) {
        let (socket, client) = duplex(room);
        let (cork, bursts) = (Cork::new(socket), bursts.clone());
        let connection = tokio::spawn(async move {
            let work = Box::pin(async {
                cork.clone().write_all(PUSH).await.unwrap();
                cork.note_pushes();
                pending().await
            });
            cork.drive(&bursts, work).await
        });
        (connection, client)
    }

    async fn assert_pushed(client: &mut DuplexStream) {
        let mut received = [0; PUSH.len()];
        client.read_exact(&mut received).await.unwrap();
        assert_eq!(received, PUSH);
    }

    #[tokio::test]
    async fn a_socket_that_is_full_or_broken_holds_up_no_other_in_its_burst() {
        // A burst that fills, and one that is sent for lack of more.
        for others in [100, 1] {
            let bursts = Arc::default();
            let (slow, mut slow_client) = pushing(&bursts, 3);
            let (broken, gone) = pushing(&bursts, 100);
            drop(gone);
            let sound: Vec<_> = (0..others).map(|_| pushing(&bursts, 100)).collect();

            for (_, mut client) in sound {
                assert_pushed(&mut client).await;
            }
            assert_eq!(broken.await.unwrap().unwrap_err().kind(), io::ErrorKind::BrokenPipe);
            assert_pushed(&mut slow_client).await;
            assert!(!slow.is_finished());
        }
    }
}
