//! The gRPC framing of the SDKs' unary method.

use bytes::{Buf, BufMut, Bytes};
use h2::RecvStream;
use h2::server::SendResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use tonic::Status;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::request_body::{PREFIX_BYTES, poll_data, refusal};
use super::{Call, bridge};
use crate::api::intake::{Intake, Share};
use crate::api::sdk::{Message, Session};

/// Up to this size, copying the shared part of a reply is cheaper than a frame of its own.
const COPIED_BYTES: usize = 8 << 10;

pub async fn answer(session: &Session, (request, respond): Call) -> Result<(), h2::Error> {
    let mut share = Share::new(&*session.app().intake);
    match receive(request.into_body(), &mut share).await {
        Ok(payload) => send(session.answer(payload).await, respond),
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

fn send(message: Message, mut respond: SendResponse<Bytes>) -> Result<(), h2::Error> {
    let mut head = http::Response::new(());
    head.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    let mut stream = respond.send_response(head, false)?;

    let (length, is_copied) = (message.encoded_len(), message.shared.len() <= COPIED_BYTES);
    let mut frame = Vec::with_capacity(
        PREFIX_BYTES + length - if is_copied { 0 } else { message.shared.len() },
    );
    frame.put_u8(0);
    frame.put_u32(length as u32);
    message.encode_start(&mut frame);
    if is_copied {
        frame.put_slice(&message.shared);
        stream.send_data(frame.into(), false)?;
    } else {
        stream.send_data(frame.into(), false)?;
        stream.send_data(message.shared, false)?;
    }

    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
    stream.send_trailers(trailers)
}
