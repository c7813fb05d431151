//! Carries the SDKs' unary method.

use bytes::{Buf, Bytes};
use h2::RecvStream;
use tonic::Status;

use super::reply::Reply;
use super::request_body::{poll_data, refusal};
use super::{Call, bridge};
use crate::api::intake::{Intake, Share};
use crate::api::sdk::Session;

pub async fn answer(session: &Session, (request, respond): Call) -> Result<(), h2::Error> {
    let mut share = Share::new(&*session.app().intake);
    match receive(request.into_body(), &mut share).await {
        Ok(payload) => {
            let message = session.answer(payload).await;
            let mut reply = Reply::begin(respond)?;
            reply.send(message)?;
            reply.succeed()
        }
        Err(status) => Box::pin(bridge::send(status.into_http(), respond)).await,
    }
}

async fn receive(mut body: RecvStream, share: &mut Share<&Intake>) -> Result<Bytes, Status> {
    let mut message = share.gather(|cx| poll_data(&mut body, cx)).await.map_err(refusal)?;
    match (message.try_get_u8(), message.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == message.len() => Ok(message),
        (Ok(1), _) => Err(Status::unimplemented("compressed requests are not supported")),
        _ => Err(Status::internal("a unary call must carry exactly one message")),
    }
}
