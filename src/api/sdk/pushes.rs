//! A connection's outbox, shared between those who report changes and the stream that sends them.

use std::sync::Arc;
use std::task::Context;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::outbox::{Outbox, Spelling, Topic};
use crate::config::ConfigSink;
use crate::model::ConfigKey;
use crate::naming::{Interest, ServiceSink};

#[derive(Default)]
pub struct Pushes {
    pub outbox: Mutex<Outbox>,
    stream: AtomicWaker,
}

impl Pushes {
    pub fn send(&self, topic: Topic) {
        self.outbox.lock().changed(topic);
        self.stream.wake();
    }

    pub fn remind(&self, topic: Topic) {
        self.outbox.lock().remind(topic, Instant::now());
        self.stream.wake();
    }

    pub fn wake_on_news(&self, cx: &Context<'_>) {
        self.stream.register(cx.waker());
    }
}

impl ServiceSink for Pushes {
    fn changed(&self, interest: &Interest) {
        self.send(Topic::Service(interest.clone()));
    }
}

impl ConfigSink for (Arc<Pushes>, Spelling) {
    fn changed(&self, key: &ConfigKey) {
        self.0.send(Topic::Config(key.clone(), self.1));
    }
}
