//! One probe of each kind.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use http::header::{CONNECTION, HOST, USER_AGENT};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rustix::io::Errno;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::dial::{self, Dialer, Endpoint};
use crate::model::{Checker, HttpCheck};

const MOST_LAG: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Failure {
    pub weight: Weight,
    pub reason: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// The instance is unhealthy at once.
    Certain,
    /// It takes several in a row.
    Counted,
    /// This node ran short of something, which says nothing of the instance.
    Ours,
}

impl Failure {
    pub fn new(weight: Weight, reason: impl Display) -> Self {
        Self { weight, reason: reason.to_string().into() }
    }

    pub fn counted(reason: impl Display) -> Self {
        Self::new(Weight::Counted, reason)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let weight = match Errno::from_io_error(&error) {
            Some(Errno::CONNREFUSED) => Weight::Certain,
            Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM) => Weight::Ours,
            _ => Weight::Counted,
        };
        Self::new(weight, error)
    }
}

/// Also gives the response time, which leaves out any wait on this node.
pub async fn run(
    dialer: &Dialer,
    endpoint: &mut Endpoint,
    checker: &Checker,
    timeout: Duration,
) -> (Result<(), Failure>, Duration) {
    let addresses = match dialer.resolve(endpoint).await {
        Ok(addresses) => addresses,
        Err(failure) => return (Err(failure), Duration::ZERO),
    };
    let _socket = dialer.socket().await;
    let probe = async {
        let stream = dial::connect(&addresses, timeout).await?;
        match checker {
            Checker::None | Checker::Tcp => Ok(()),
            Checker::Http(check) => http(stream, endpoint, check).await,
            Checker::Mysql => mysql(stream).await,
        }
    };
    let started = Instant::now();
    let result = tokio::time::timeout(timeout, probe).await;
    let took = started.elapsed();
    let result = match result.unwrap_or_else(|_| Err(Failure::counted(dial::TIMED_OUT))) {
        // A timer that rings this late means that we were not listening, and would fail every target at once.
        Err(Failure { weight: Weight::Counted, .. }) if took > timeout + MOST_LAG => {
            Err(Failure::new(Weight::Ours, "this node is too busy to probe in time"))
        }
        result => result,
    };
    (result, took)
}

/// Reads no body and follows no redirect.
async fn http(stream: TcpStream, endpoint: &Endpoint, check: &HttpCheck) -> Result<(), Failure> {
    const LONGEST_HEAD: usize = 64 << 10;
    let mut request = check.request().map_err(Failure::counted)?.map(|()| Empty::<Bytes>::new());
    let headers = request.headers_mut();
    headers.entry(HOST).or_insert(endpoint.authority().parse().map_err(Failure::counted)?);
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static("nacre-health-check"));
    headers.insert(CONNECTION, HeaderValue::from_static("close"));

    let handshake =
        http1::Builder::new().max_buf_size(LONGEST_HEAD).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(Failure::counted)?;
    let answer = async { sender.send_request(request).await.map(|response| response.status()) };
    // The connection only carries the request; what became of it is in the answer.
    let (status, _) = tokio::join!(answer, connection);
    match status.map_err(Failure::counted)?.as_u16() {
        status if status == check.expected_status => Ok(()),
        // As in Nacos, these two may be a busy server's answer.
        status @ (302 | 503) => Err(Failure::counted(format_args!("HTTP status {status}"))),
        status => Err(Failure::new(Weight::Certain, format_args!("HTTP status {status}"))),
    }
}

async fn mysql(mut stream: TcpStream) -> Result<(), Failure> {
    const PROTOCOL_10: u8 = 10;
    const ERROR: u8 = 0xff;
    // These refuse the prober's host, and so come from a server that serves others.
    const HOST_BLOCKED: u16 = 1129;
    const HOST_NOT_ALLOWED: u16 = 1130;

    // A length of three bytes, a sequence number, and the start of the first packet.
    let mut start = [0; 7];
    stream.read_exact(&mut start).await?;
    match (start[3], start[4], u16::from_le_bytes([start[5], start[6]])) {
        (0, PROTOCOL_10, _) | (0, ERROR, HOST_BLOCKED | HOST_NOT_ALLOWED) => Ok(()),
        (0, ERROR, code) => Err(Failure::counted(format_args!("MySQL error {code}"))),
        _ => Err(Failure::new(Weight::Certain, "the greeting is not MySQL's")),
    }
}
