//! Files of any size, between a browser and a blocking thread. Only a piece at a time is in memory.

use std::io::{self, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::stream::{self, BoxStream, StreamExt};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::prelude::*;

/// The thread holds a job and disk space, so a browser that stalls loses it.
const PATIENCE: Duration = Duration::from_secs(60);
const PIECE_BYTES: usize = 256 << 10;

struct Waiter {
    runtime: Handle,
    stopping: CancellationToken,
}

impl Waiter {
    fn new(v: &Visit) -> Self {
        Self { runtime: Handle::current(), stopping: v.app.stopping.clone() }
    }

    fn wait<F: Future>(&self, work: F) -> io::Result<F::Output> {
        let bounded = async { tokio::time::timeout(PATIENCE, work).await };
        let outcome = self.runtime.block_on(self.stopping.run_until_cancelled(bounded));
        let stalled = |_| Error::Unavailable(format!("the transfer stood still for {PATIENCE:?}"));
        let stopped = || Error::Unavailable("the server is stopping".to_owned());
        outcome.ok_or_else(stopped).and_then(|it| it.map_err(stalled)).map_err(io::Error::other)
    }
}

/// The body of a request to a path for which `is_upload` holds.
pub struct Upload {
    pub bytes: u64,
    body: Box<Incoming>,
    piece: Bytes,
    waiter: Waiter,
}

impl Upload {
    pub fn of(v: &Visit) -> Result<Self> {
        let body = v.call.unread.lock().take().ok_or_else(|| Error::missing("file"))?;
        let bytes = body.size_hint().exact().ok_or_else(|| Error::missing("Content-Length"))?;
        Ok(Self { bytes, body, piece: Bytes::new(), waiter: Waiter::new(v) })
    }
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let Some(frame) = self.waiter.wait(self.body.frame())? else { return Ok(0) };
            self.piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        }
        (&mut self.piece).reader().read(buffer)
    }
}

struct Download {
    pieces: mpsc::Sender<Bytes>,
    waiter: Waiter,
}

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(PIECE_BYTES);
        let sent = self.waiter.wait(self.pieces.send(Bytes::copy_from_slice(&bytes[..count])))?;
        sent.map(|()| count).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What `fill` writes on a thread of its own. If it fails, the response breaks off, so no browser saves half a file.
pub fn download(
    v: &Visit,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> BoxStream<'static, io::Result<Bytes>> {
    let (pieces, mut queue) = mpsc::channel(2);
    let mut out = Download { pieces, waiter: Waiter::new(v) };
    let outcome = tokio::task::spawn_blocking(move || {
        fill(&mut out).inspect_err(|error| tracing::warn!(%error, "a download broke off"))
    });
    let failure = stream::once(outcome)
        .filter_map(async |outcome| outcome.map_err(io::Error::from).flatten().err().map(Err));
    stream::poll_fn(move |cx| queue.poll_recv(cx)).map(Ok).chain(failure).boxed()
}
