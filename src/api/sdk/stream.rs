//! The two-way stream: setup and acks come in, pushes go out.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{BufMut, Bytes};
use futures_util::Stream;
use futures_util::future::{Ready, ready};
use serde::Deserialize;
use tokio::time::{Instant, Sleep, sleep_until};
use tonic::codec::{BufferSettings, Codec, EncodeBuf, Encoder};
use tonic::server::{Grpc, StreamingService};
use tonic::{Status, Streaming};
use tonic_prost::ProstDecoder;

use super::message::{Fields, push};
use super::outbox::{Push, Topic};
use super::request::Request;
use super::session::Link;
use super::{Message, Session, config, naming};
use crate::access::Resource;
use crate::api::json::{Pairs, Text};
use crate::model::Result;
use crate::wire::nacos::Payload;

/// Only what works is announced.
const ABILITIES: &str = r#"{"supportPersistentInstanceByGrpc":true,"fuzzyWatch":true,"lock":true}"#;
/// Nothing but a setup and acks arrives here.
const MESSAGE_BYTES: usize = 256 << 10;

pub async fn open<B>(
    session: Arc<Session>,
    request: http::Request<B>,
) -> http::Response<tonic::body::Body>
where
    B: http_body::Body<Data = Bytes, Error = Status> + Send + 'static,
{
    Grpc::new(SdkCodec)
        .max_decoding_message_size(MESSAGE_BYTES)
        .streaming(Opener(session), request)
        .await
}

struct Opener(Arc<Session>);

impl StreamingService<Payload> for Opener {
    type Response = Message;
    type ResponseStream = Exchange;
    type Future = Ready<Result<tonic::Response<Exchange>, Status>>;

    fn call(&mut self, request: tonic::Request<Streaming<Payload>>) -> Self::Future {
        let (session, incoming) = (self.0.clone(), request.into_inner());
        let timer = Box::pin(sleep_until(Instant::now()));
        ready(Ok(tonic::Response::new(Exchange { session, incoming, timer, owns_session: false })))
    }
}

struct Exchange {
    session: Arc<Session>,
    incoming: Streaming<Payload>,
    timer: Pin<Box<Sleep>>,
    /// This stream brought the connection's first setup, so it carries the pushes and the connection ends with it.
    owns_session: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Setup<'a> {
    client_version: Text<'a>,
    labels: Pairs<'a>,
    ability_table: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Ack<'a> {
    request_id: Text<'a>,
    result_code: Text<'a>,
}

impl Exchange {
    fn receive(&mut self, request: &Request) -> Result<Option<Message>> {
        self.session.note_activity();
        if request.kind() == b"ConnectionSetupRequest" {
            return self.set_up(request);
        }
        // SDKs misname their acks and get `success` wrong, so only the id and the code count.
        if let (true, Some(link)) = (request.kind().ends_with(b"Response"), self.session.link()) {
            let ack: Ack = request.parse()?;
            let id =
                (!ack.request_id.is_empty()).then(|| ack.request_id.parse().unwrap_or_default());
            link.pushes.outbox.lock().acked(
                id,
                matches!(&*ack.result_code, "" | "200"),
                Instant::now(),
            );
        }
        Ok(None)
    }

    fn set_up(&mut self, request: &Request) -> Result<Option<Message>> {
        let setup: Setup = request.parse()?;
        let ip = String::from_utf8_lossy(request.client_ip());
        self.owns_session |= self.session.set_up(&ip, &setup.client_version, &setup.labels);
        // A client that sent no table does not know this message; one that did waits for it.
        Ok(setup.ability_table.map(|_| {
            let mut json = push(0, "internal");
            json.raw(r#","abilityTable":"#).raw(ABILITIES);
            Fields::close(json).named("SetupAckRequest")
        }))
    }

    fn poll_push(&mut self, cx: &mut Context<'_>) -> Poll<Message> {
        let Some(link) = self.session.link().filter(|_| self.owns_session) else {
            return Poll::Pending;
        };
        link.pushes.wake_on_news(cx);
        loop {
            let mut outbox = link.pushes.outbox.lock();
            let (next, deadline) = (outbox.next(Instant::now()), outbox.deadline());
            drop(outbox);
            match (next, deadline) {
                (Some(push), _) if !is_permitted(link, &push.topic) => {
                    link.pushes.outbox.lock().postpone(push.id, Instant::now());
                }
                (Some(push), _) => match render(link, &push) {
                    Some(message) => return Poll::Ready(message),
                    None => link.pushes.outbox.lock().withdraw(push.id),
                },
                (None, Some(deadline)) => {
                    if self.timer.is_elapsed() || deadline < self.timer.deadline() {
                        self.timer.as_mut().reset(deadline);
                    }
                    std::task::ready!(self.timer.as_mut().poll(cx));
                }
                (None, None) => return Poll::Pending,
            }
        }
    }
}

/// Rights may have been taken away since the client asked, and may come back.
fn is_permitted(link: &Link, topic: &Topic) -> bool {
    match topic {
        Topic::Service(interest) => link.callers.may_read(Resource::Service(&interest.service)),
        Topic::Config(key, _) => link.callers.may_read(Resource::Config(key)),
        // A watch asks for each key that it reports.
        Topic::Watch(_) | Topic::Detection => true,
    }
}

fn render(link: &Link, Push { id, topic, is_repeat }: &Push) -> Option<Message> {
    match topic {
        Topic::Service(interest) => {
            Some(naming::notice(*id, interest, link.naming.pull(interest)?))
        }
        Topic::Config(key, spelling) => {
            // Some SDKs forget a notice that arrives while they are fetching, so it is repeated until they are current.
            let listener = link.listener(*spelling);
            let is_needed =
                if *is_repeat { listener.is_behind(key) } else { listener.listens_to(key) };
            is_needed.then(|| config::notice(*id, key, *spelling))
        }
        Topic::Watch(watch) => super::watch::notice(*id, link, watch),
        Topic::Detection => (!is_repeat)
            .then(|| Fields::close(push(*id, "internal")).named("ClientDetectionRequest")),
    }
}

impl Stream for Exchange {
    type Item = Result<Message, Status>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while let Poll::Ready(payload) = Pin::new(&mut self.incoming).poll_next(cx) {
            let Some(payload) = payload.transpose()? else { return Poll::Ready(None) };
            match self.receive(&payload.into()) {
                Ok(Some(reply)) => return Poll::Ready(Some(Ok(reply))),
                Ok(None) => {}
                Err(error) => {
                    tracing::debug!(connection = self.session.id(), %error, "unreadable message on a stream")
                }
            }
        }
        self.poll_push(cx).map(|message| Some(Ok(message)))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.owns_session {
            self.session.close();
        }
    }
}

struct SdkCodec;

/// Small, since every connection holds two.
fn buffers() -> BufferSettings {
    BufferSettings::new(256, 32 << 10)
}

impl Codec for SdkCodec {
    type Encode = Message;
    type Decode = Payload;
    type Encoder = Self;
    type Decoder = ProstDecoder<Payload>;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(buffers())
    }
}

impl Encoder for SdkCodec {
    type Item = Message;
    type Error = Status;

    fn encode(&mut self, message: Message, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.reserve(message.encoded_len());
        message.encode_start(out);
        out.put_slice(&message.shared);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        buffers()
    }
}
