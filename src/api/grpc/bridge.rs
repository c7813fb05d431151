//! Sends a response of tonic's over `h2`.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use http::HeaderMap;
use http_body::{Body, Frame};

pub async fn send(
    response: http::Response<tonic::body::Body>,
    mut respond: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let (head, mut body) = response.into_parts();
    let is_whole = body.is_end_stream();
    let mut stream = respond.send_response(http::Response::from_parts(head, ()), is_whole)?;
    if is_whole {
        return Ok(());
    }
    loop {
        let frame = poll_fn(|cx| {
            ready!(poll_room(&mut stream, cx))?;
            Pin::new(&mut body).poll_frame(cx).map(|frame| frame.transpose().map_err(broken))
        });
        match frame.await?.map(Frame::into_data) {
            Some(Ok(data)) => stream.send_data(data, false)?,
            Some(Err(last)) => {
                return stream.send_trailers(last.into_trailers().unwrap_or_default());
            }
            None => return stream.send_trailers(HeaderMap::new()),
        }
    }
}

/// Ready once the client can take more, so that nothing piles up for one that has stopped reading.
pub fn poll_room(
    stream: &mut SendStream<Bytes>,
    cx: &mut Context<'_>,
) -> Poll<Result<(), h2::Error>> {
    if let Poll::Ready(reason) = stream.poll_reset(cx)? {
        return Poll::Ready(Err(reason.into()));
    }
    stream.reserve_capacity(1);
    while stream.capacity() == 0 {
        ready!(stream.poll_capacity(cx)).ok_or(Reason::STREAM_CLOSED)??;
    }
    Poll::Ready(Ok(()))
}

pub fn broken(status: tonic::Status) -> h2::Error {
    tracing::warn!(%status, "a gRPC reply could not be encoded");
    Reason::INTERNAL_ERROR.into()
}
