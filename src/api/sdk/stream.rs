//! The two-way stream: setup and acks come in, pushes go out.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use serde::Deserialize;
use tokio::time::{Instant, Sleep, sleep_until};

use super::message::{Fields, push};
use super::outbox::{Push, Topic};
use super::request::Request;
use super::session::Link;
use super::{Message, Session, config, naming};
use crate::access::Resource;
use crate::admin::connections::Closable;
use crate::api::json::{Pairs, Text};
use crate::model::Result;
use crate::wire::nacos::Payload;

/// Only what works is announced.
const ABILITIES: &str = r#"{"supportPersistentInstanceByGrpc":true,"fuzzyWatch":true,"lock":true}"#;

pub struct Exchange {
    session: Arc<Session>,
    /// Made for the first push.
    timer: Option<Pin<Box<Sleep>>>,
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
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, timer: None, owns_session: false }
    }

    /// Gives the answer, if one is due.
    pub fn receive(&mut self, payload: Payload) -> Option<Message> {
        self.session.silence.heard();
        self.handle(&payload.into()).unwrap_or_else(|error| {
            tracing::debug!(connection = self.session.id(), %error, "unreadable message on a stream");
            None
        })
    }

    fn handle(&mut self, request: &Request) -> Result<Option<Message>> {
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

    pub fn poll_push(&mut self, cx: &mut Context<'_>) -> Poll<Message> {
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
                    let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
                    if timer.is_elapsed() || deadline < timer.deadline() {
                        timer.as_mut().reset(deadline);
                    }
                    std::task::ready!(timer.as_mut().poll(cx));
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
            let listener = link.listening.existing(*spelling)?;
            let is_needed =
                if *is_repeat { listener.is_behind(key) } else { listener.listens_to(key) };
            is_needed.then(|| config::notice(*id, key, *spelling))
        }
        Topic::Watch(watch) => super::watch::notice(*id, link, watch),
        Topic::Detection => (!is_repeat)
            .then(|| Fields::close(push(*id, "internal")).named("ClientDetectionRequest")),
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.owns_session {
            self.session.close();
        }
    }
}
