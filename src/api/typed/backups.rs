//! `nacre.v1.Backups`. Each call runs on a thread of its own, since nearly all that it does blocks.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tonic::{Request, Response, Status, Streaming};

use super::{Replies, Typed, status};
use crate::admin::backup::{Action, Cut, Difference, Job, Moment, Scope};
use crate::api::App;
use crate::model::{Error, Namespace, Result};
use crate::wire::typed::backup_request::At;
use crate::wire::typed::backups_server::Backups;
use crate::wire::typed::restore_request::Step as Asked;
use crate::wire::typed::restore_response::{Changes, Plan, Step as Told};
use crate::wire::typed::{
    BackupRequest, BackupResponse, CHUNK_BYTES, Change, RestoreRequest, RestoreResponse, change,
};

/// A job holds disk space, so a client that stalls loses it.
const PATIENCE: Duration = Duration::from_secs(60);
/// A person may be reading the plan.
const CONFIRM_PATIENCE: Duration = Duration::from_mins(15);
const CHANGES_A_MESSAGE: usize = 500;

#[tonic::async_trait]
impl Backups for Typed {
    type BackupStream = Replies<BackupResponse>;
    type RestoreStream = Replies<RestoreResponse>;

    async fn backup(
        &self,
        request: Request<BackupRequest>,
    ) -> Result<Response<Self::BackupStream>, Status> {
        let at = request.into_inner().at.map(|at| match at {
            At::TimeMs(time_ms) => Moment::TimeMs(time_ms),
            At::AgeMs(age_ms) => Moment::Ago(Duration::from_millis(age_ms)),
        });
        self.start(move |line, job| {
            let Cut { rows: cut, may_lag } = line.app.backups.cut(&job, at)?;
            let download = Download { line, estimated_bytes: cut.packed_bytes(), may_lag };
            Ok(cut.write_archive(download, Path::new("the backup")).map(drop)?)
        })
    }

    async fn restore(
        &self,
        request: Request<Streaming<RestoreRequest>>,
    ) -> Result<Response<Self::RestoreStream>, Status> {
        self.start(|line, job| {
            restore(job, Upload { line, requests: request.into_inner(), chunk: Bytes::new() })
        })
    }
}

impl Typed {
    fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Line<T>, Job) -> Result<()> + Send + 'static,
    ) -> Result<Response<Replies<T>>, Status> {
        let job = self.app.backups.admit(self.caller.clone()).map_err(status)?;
        let (replies, mut queue) = mpsc::channel(2);
        let line = Line { app: self.app.clone(), runtime: Handle::current(), replies };
        let outcome = tokio::task::spawn_blocking(move || work(&line, job));
        let failure = stream::once(outcome).filter_map(async |outcome| {
            outcome.map_err(Error::internal).flatten().err().map(|error| Err(status(error)))
        });
        Ok(Response::new(
            stream::poll_fn(move |cx| queue.poll_recv(cx)).map(Ok).chain(failure).boxed(),
        ))
    }
}

fn restore(job: Job, mut upload: Upload) -> Result<()> {
    let (line, app) = (upload.line, &upload.line.app);
    let tell = |step| line.send(RestoreResponse { step: Some(step) });
    let Some(Asked::Start(start)) = upload.next(PATIENCE)? else {
        return Err(Error::missing("start"));
    };
    let scope = Scope {
        namespace: start.namespace.as_deref().map(Namespace::new).transpose()?,
        prune: start.prune,
    };
    let mut restore = app.backups.plan_restore(job, &mut upload, start.bytes, scope)?;
    for some in restore.differences().chunks(CHANGES_A_MESSAGE) {
        tell(Told::Changes(Changes { changes: some.iter().map(describe).collect() }))?;
    }
    tell(Told::Plan(Plan { kept: restore.kept() }))?;
    match upload.next(CONFIRM_PATIENCE)? {
        None => return Ok(()),
        Some(Asked::Confirm(_)) => {}
        Some(_) => return Err(Error::missing("confirm")),
    }
    while let Some(done) =
        line.wait(PATIENCE, app.backups.restore_some(&mut restore, &app.configs, &app.naming))??
    {
        tell(Told::Done(done as u64))?;
    }
    Ok(())
}

fn describe(difference: &Difference) -> Change {
    let action = match difference.action {
        Action::Add => change::Action::Add,
        Action::Change => change::Action::Change,
        Action::Delete => change::Action::Delete,
    };
    let (kind, name) = difference.subject();
    Change { action: action.into(), kind: kind.into(), name }
}

/// A blocking thread's way to its client.
struct Line<T> {
    app: Arc<App>,
    runtime: Handle,
    replies: mpsc::Sender<T>,
}

impl<T> Line<T> {
    fn wait<F: Future>(&self, patience: Duration, work: F) -> Result<F::Output> {
        let bounded = async { tokio::time::timeout(patience, work).await };
        match self.runtime.block_on(self.app.stopping.run_until_cancelled(bounded)) {
            Some(Ok(output)) => Ok(output),
            Some(Err(_)) => {
                Err(Error::Unavailable(format!("gave up after {patience:?} without progress")))
            }
            None => Err(Error::Unavailable("the server is stopping".to_owned())),
        }
    }

    fn send(&self, reply: T) -> Result<()> {
        let gone = |_| Error::Unavailable("the client has gone".to_owned());
        self.wait(PATIENCE, self.replies.send(reply))?.map_err(gone)
    }
}

struct Download<'a> {
    line: &'a Line<BackupResponse>,
    estimated_bytes: u64,
    may_lag: bool,
}

impl Write for Download<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = Bytes::copy_from_slice(&bytes[..bytes.len().min(CHUNK_BYTES)]);
        let count = chunk.len();
        self.line
            .send(BackupResponse {
                chunk,
                estimated_bytes: self.estimated_bytes,
                may_lag: self.may_lag,
            })
            .map_err(io::Error::other)?;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Upload<'a> {
    line: &'a Line<RestoreResponse>,
    requests: Streaming<RestoreRequest>,
    chunk: Bytes,
}

impl Upload<'_> {
    fn next(&mut self, patience: Duration) -> Result<Option<Asked>> {
        let request = self.line.wait(patience, self.requests.message())?;
        let unreadable = |status: Status| {
            Error::invalid("step", format_args!("cannot be read: {}", status.message()))
        };
        Ok(request.map_err(unreadable)?.and_then(|request| request.step))
    }
}

impl Read for Upload<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match self.next(PATIENCE).map_err(io::Error::other)? {
                Some(Asked::Chunk(chunk)) => self.chunk = chunk,
                _ => return Ok(0),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
