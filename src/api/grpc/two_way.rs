//! Carries the SDKs' two-way stream.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, ready};

use super::Call;
use super::bridge::poll_room;
use super::incoming::Incoming;
use super::reply::Reply;
use super::request_body::RequestBody;
use crate::api::sdk::{Exchange, Session};

/// Not an `async fn`, which would keep room for `call` for as long as the stream lasts.
pub fn open(
    session: Arc<Session>,
    (request, respond): Call,
    on_push: impl Fn(),
) -> Result<impl Future<Output = Result<(), h2::Error>>, h2::Error> {
    let body = RequestBody::new(request.into_body(), session.app().intake.clone());
    let mut incoming = Incoming::new(body);
    let (mut exchange, mut reply) = (Exchange::new(session.clone()), Reply::begin(respond)?);
    Ok(async move {
        let _busy = session.silence.busy();
        let refusal = poll_fn(|cx| {
            loop {
                ready!(poll_room(&mut reply.0, cx))?;
                let message = match incoming.poll_next(cx) {
                    Poll::Ready(Some(Ok(payload))) => exchange.receive(payload),
                    Poll::Ready(end) => {
                        return Poll::Ready(Ok::<_, h2::Error>(end.and_then(Result::err)));
                    }
                    Poll::Pending => {
                        let push = ready!(exchange.poll_push(cx));
                        on_push();
                        Some(push)
                    }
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
