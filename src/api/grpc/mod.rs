//! One connection to the gRPC port.
//!
//! All of a connection's calls run in its one task, and what they write leaves in one system call. What goes to SDKs
//! is written straight to `h2`; all else is tonic's.

mod bridge;
mod bursts;
mod calls;
mod cork;
mod incoming;
mod pings;
mod relay;
mod reply;
mod request_body;
mod two_way;
mod unary;

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use h2::RecvStream;
use h2::server::{Connection, SendResponse};
use http::header::ORIGIN;
use tokio::io::{AsyncRead, AsyncWrite};

use super::sdk::{self, Order, Session};
use crate::model::Error;
pub use bursts::Bursts;
use calls::{Calls, Resident};
use cork::Cork;
use request_body::RequestBody;

const MOST_CALLS_A_CONNECTION: u32 = 1024;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 4 << 20;
const HEADER_BYTES: u32 = 64 << 10;

type Call = (http::Request<RecvStream>, SendResponse<Bytes>);

/// With a `refusal`, that is the answer to every call. An `async fn` would keep room for the socket twice.
pub fn serve<S>(
    socket: S,
    session: Arc<Session>,
    refusal: Option<Arc<Error>>,
) -> impl Future<Output = io::Result<()>>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    run(Cork::new(socket), session, refusal)
}

async fn run<S>(cork: Cork<S>, session: Arc<Session>, refusal: Option<Arc<Error>>) -> io::Result<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let Some(mut connection) = Box::pin(shake_hands(&cork, &session)).await? else { return Ok(()) };

    let room = pin!(None);
    let (mut sdk_stream, mut streams, mut unary_calls) =
        (Resident::new(room), Calls::new(), Calls::new());
    let serving = poll_fn(|cx| {
        let (order, ended) = (session.order(cx), |result| note_lost_reply(result, &session));
        if order == Order::Close {
            return Poll::Ready(Ok(()));
        }
        // Judged before the connection is polled, so that the last replies are written first.
        let mut may_stop = order == Order::WindDown && unary_calls.is_empty();
        while let Poll::Ready(call) = connection.poll_accept(cx) {
            may_stop = false;
            match call {
                // With TLS a web page can speak HTTP/2 to this port. No client names an origin.
                Some(Ok((request, mut respond))) if request.headers().contains_key(ORIGIN) => {
                    respond.send_reset(h2::Reason::CANCEL)
                }
                // Most calls need not wait for anything, and never join the set.
                Some(Ok(call)) if refusal.is_none() && call.0.uri().path() == sdk::UNARY_PATH => {
                    let mut answer = Box::pin(unary::answer(&session, call));
                    match answer.poll_unpin(cx) {
                        Poll::Ready(result) => ended(result),
                        Poll::Pending => unary_calls.push(answer),
                    }
                }
                Some(Ok(call)) if refusal.is_none() && call.0.uri().path() == sdk::STREAM_PATH => {
                    let opened = two_way::open(session.clone(), call, || cork.note_pushes());
                    match opened.map(|it| sdk_stream.admit(it)) {
                        Ok(Some(further)) => streams.push(further.boxed()),
                        Ok(None) => {}
                        Err(error) => ended(Err(error)),
                    }
                }
                Some(Ok(call)) => {
                    if call.0.uri().path() == super::typed::REGISTER_PATH
                        && let Some(pings) = connection.ping_pong()
                    {
                        streams.push(pings::keep_pinging(pings, session.clone()).boxed());
                    }
                    streams.push(route(&session, call, refusal.clone()))
                }
                Some(Err(error)) => return Poll::Ready(Err(error)),
                None => return Poll::Ready(Ok(())),
            }
        }
        // Sending wakes the connection, and its next poll writes what was sent.
        sdk_stream.advance(cx, ended);
        streams.advance(cx, ended);
        unary_calls.advance(cx, ended);
        if order == Order::WindDown && !may_stop && unary_calls.is_empty() {
            cx.waker().wake_by_ref();
        }
        if may_stop { Poll::Ready(Ok(())) } else { Poll::Pending }
    });
    cork.drive(&session.app().bursts, serving).await?.map_err(io::Error::other)
}

/// `None` if the session ends first. It is boxed, or every connection would keep room for it.
async fn shake_hands<S>(
    cork: &Cork<S>,
    session: &Session,
) -> io::Result<Option<Connection<Cork<S>, Bytes>>>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut handshake = h2::server::Builder::new()
        .max_concurrent_streams(MOST_CALLS_A_CONNECTION)
        .initial_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_header_list_size(HEADER_BYTES)
        .handshake(cork.clone());
    let shaking = poll_fn(|cx| match session.order(cx) {
        Order::Serve => handshake.poll_unpin(cx).map_ok(Some),
        Order::WindDown | Order::Close => Poll::Ready(Ok(None)),
    });
    cork.drive(&session.app().bursts, shaking).await?.map_err(io::Error::other)
}

fn route(
    session: &Arc<Session>,
    (request, respond): Call,
    refusal: Option<Arc<Error>>,
) -> BoxFuture<'static, Result<(), h2::Error>> {
    let (request, session) =
        (request.map(|body| RequestBody::new(body, session.app().intake.clone())), session.clone());
    Box::pin(async move {
        if let Some(error) = refusal {
            return bridge::send(request_body::refusal(Error::clone(&error)).into_http(), respond)
                .await;
        }
        let _busy = session.silence.busy();
        let (app, ip) = (session.app().clone(), session.ip());
        let response =
            Box::pin(super::typed::serve(app, ip, request.map(tonic::body::Body::new))).await;
        bridge::send(response, respond).await
    })
}

fn note_lost_reply(result: Result<(), h2::Error>, session: &Session) {
    if let Err(error) = result {
        tracing::debug!(connection = session.id(), %error, "a client left before its reply");
    }
}
