//! One connection to the gRPC port.
//!
//! All of a connection's calls run in its one task, and what they write leaves in one system call. The SDKs' unary
//! method is answered straight on `h2`; every other method is tonic's.

mod bridge;
mod cork;
mod pings;
mod request_body;
mod unary;

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use h2::RecvStream;
use h2::server::SendResponse;
use http::header::ORIGIN;
use tokio::io::{AsyncRead, AsyncWrite};

use super::App;
use super::sdk::{self, Session};
use crate::model::Error;
use cork::Cork;
use request_body::RequestBody;

const MOST_CALLS_A_CONNECTION: u32 = 1024;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 4 << 20;
const HEADER_BYTES: u32 = 64 << 10;

type Call = (http::Request<RecvStream>, SendResponse<Bytes>);

enum Signal {
    Ended,
    /// The server is stopping, so the connection ends after its unary calls.
    Stopping,
}

/// With a `refusal`, that is the answer to every call.
pub async fn serve<S>(
    socket: S,
    peer: SocketAddr,
    app: Arc<App>,
    refusal: Option<Error>,
) -> io::Result<()>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let session = Arc::new(Session::new(app.clone(), peer));
    let cork = Cork::new(socket);
    // In a set of their own they are polled only once woken, and not along with every call and push.
    let mut signals = FuturesUnordered::from_iter([
        session.ended().map(|()| Signal::Ended).boxed(),
        app.stopping.child_token().cancelled_owned().map(|()| Signal::Stopping).boxed(),
    ]);

    // Boxed, or every connection would keep room for it.
    let handshake = Box::new(
        h2::server::Builder::new()
            .max_concurrent_streams(MOST_CALLS_A_CONNECTION)
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_header_list_size(HEADER_BYTES)
            .handshake::<_, Bytes>(cork.clone()),
    );
    let mut connection = tokio::select! {
        connection = cork.drive(handshake) => connection?.map_err(io::Error::other)?,
        _ = signals.next() => return Ok(()),
    };

    let mut unary_calls = FuturesUnordered::new();
    let mut streams = FuturesUnordered::new();
    let mut is_stopping = false;
    let serving = poll_fn(|cx| {
        while let Poll::Ready(Some(signal)) = signals.poll_next_unpin(cx) {
            match signal {
                Signal::Ended => return Poll::Ready(Ok(())),
                Signal::Stopping => is_stopping = true,
            }
        }
        // Judged before the connection is polled, so that the last replies are written first.
        let may_stop = is_stopping && unary_calls.is_empty();
        while let Poll::Ready(call) = connection.poll_accept(cx) {
            match call {
                // With TLS a web page can speak HTTP/2 to this port. No client names an origin.
                Some(Ok((request, mut respond))) if request.headers().contains_key(ORIGIN) => {
                    respond.send_reset(h2::Reason::CANCEL)
                }
                Some(Ok(call)) if refusal.is_none() && call.0.uri().path() == sdk::UNARY_PATH => {
                    unary_calls.push(unary::answer(&session, call))
                }
                Some(Ok(call)) => {
                    if call.0.uri().path() == super::typed::REGISTER_PATH
                        && let Some(pings) = connection.ping_pong()
                    {
                        signals.push(Box::pin(async move {
                            pings::unanswered(pings).await;
                            tracing::info!(%peer, "closing a connection that answers no ping");
                            Signal::Ended
                        }));
                        cx.waker().wake_by_ref();
                    }
                    streams.push(route(&session, call, refusal.clone()))
                }
                Some(Err(error)) => return Poll::Ready(Err(error)),
                None => return Poll::Ready(Ok(())),
            }
        }
        // Sending wakes the connection, and its next poll writes what was sent.
        while let Poll::Ready(Some(result)) = streams.poll_next_unpin(cx) {
            note_lost_reply(result, peer);
        }
        while let Poll::Ready(Some(result)) = unary_calls.poll_next_unpin(cx) {
            note_lost_reply(result, peer);
        }
        if may_stop && unary_calls.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    });
    cork.drive(serving).await?.map_err(io::Error::other)
}

fn route(
    session: &Arc<Session>,
    (request, respond): Call,
    refusal: Option<Error>,
) -> BoxFuture<'static, Result<(), h2::Error>> {
    let (request, session) =
        (request.map(|body| RequestBody::new(body, session.app().intake.clone())), session.clone());
    Box::pin(async move {
        if let Some(error) = refusal {
            return bridge::send(request_body::refusal(error).into_http(), respond).await;
        }
        let _busy = session.busy();
        let response = match request.uri().path() {
            sdk::STREAM_PATH => Box::pin(sdk::open_stream(session.clone(), request)).await,
            _ => {
                let (app, ip) = (session.app().clone(), session.ip());
                Box::pin(super::typed::serve(app, ip, request.map(tonic::body::Body::new))).await
            }
        };
        bridge::send(response, respond).await
    })
}

fn note_lost_reply(result: Result<(), h2::Error>, peer: SocketAddr) {
    if let Err(error) = result {
        tracing::debug!(%peer, %error, "a client left before its reply");
    }
}
