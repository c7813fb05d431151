//! Carries the SDKs' two-way stream.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, ready};

use futures_util::StreamExt;
use tonic::Streaming;
use tonic::codec::BufferSettings;
use tonic_prost::ProstDecoder;

use super::Call;
use super::bridge::poll_room;
use super::reply::Reply;
use super::request_body::RequestBody;
use crate::api::sdk::{Exchange, Session};

/// Nothing but a setup and acks arrives here.
const MESSAGE_BYTES: usize = 256 << 10;
/// Small, since every connection holds one.
const BUFFER_BYTES: usize = 256;

/// Not an `async fn`, which would keep room for `call` for as long as the stream lasts.
pub fn open(
    session: Arc<Session>,
    (request, respond): Call,
) -> Result<impl Future<Output = Result<(), h2::Error>>, h2::Error> {
    let body = RequestBody::new(request.into_body(), session.app().intake.clone());
    let decoder = ProstDecoder::new(BufferSettings::new(BUFFER_BYTES, BUFFER_BYTES));
    let mut incoming = Streaming::new_request(decoder, body, None, Some(MESSAGE_BYTES));
    let (mut exchange, mut reply) = (Exchange::new(session.clone()), Reply::begin(respond)?);
    Ok(async move {
        let _busy = session.silence.busy();
        let refusal = poll_fn(|cx| {
            loop {
                ready!(poll_room(&mut reply.0, cx))?;
                let message = match incoming.poll_next_unpin(cx) {
                    Poll::Ready(Some(Ok(payload))) => exchange.receive(payload),
                    Poll::Ready(end) => {
                        return Poll::Ready(Ok::<_, h2::Error>(end.and_then(Result::err)));
                    }
                    Poll::Pending => Some(ready!(exchange.poll_push(cx))),
                };
                message.map_or(Ok(()), |message| reply.send(message))?;
            }
        });
        match refusal.await? {
            Some(status) => reply.fail(&status),
            None => reply.succeed(),
        }
    })
}
