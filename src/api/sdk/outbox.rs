//! When to push what to one client. It takes events and the time, and does no I/O.
//!
//! It holds topics, not data: the data is read when a push is sent. So changes merge, and it never holds more than one
//! entry for each thing that the client follows.

use std::time::Duration;

use tokio::time::Instant;

use crate::metrics;
use crate::model::{ConfigKey, SmallMap};
use crate::naming::Interest;

const ACK_TIMEOUT: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Service(Interest),
    Config(ConfigKey, Spelling),
    Watch(super::watch::WatchId),
    /// Asks a silent client whether it is there.
    Detection,
}

impl Topic {
    fn record(&self, took: Option<Duration>) {
        match self {
            Self::Service(_) => metrics::SERVICE_PUSHES.record(took),
            Self::Config(..) => metrics::CONFIG_PUSHES.record(took),
            Self::Watch(_) | Self::Detection => {}
        }
    }
}

/// How a listener wrote its namespace. SDKs ignore a notice that spells the default one the other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spelling {
    Blank,
    Named,
}

impl Spelling {
    pub fn of(tenant: &str) -> Self {
        if tenant.trim().is_empty() { Self::Blank } else { Self::Named }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Push {
    pub id: u64,
    pub topic: Topic,
    /// Nothing has changed since the last push of this topic.
    pub is_repeat: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Queued,
    Sent,
    Pausing(Timer),
}

/// A deadline, made unique by an id.
type Timer = (Instant, u64);

struct Delivery {
    stage: Stage,
    has_news: bool,
    repeats: u32,
}

#[derive(Default)]
pub struct Outbox {
    deliveries: SmallMap<Topic, Delivery>,
    /// By the id that each will be sent with.
    queue: SmallMap<u64, Topic>,
    pauses: SmallMap<Timer, Topic, 0>,
    /// The pushes that await their ack, and when each was sent. Ids rise with time.
    unacked: SmallMap<u64, (Topic, Instant)>,
    last_id: u64,
}

impl Outbox {
    pub fn changed(&mut self, topic: Topic) {
        let Some(delivery) = self.deliveries.get_mut(&topic) else {
            self.deliveries.insert(
                topic.clone(),
                Delivery { stage: Stage::Queued, has_news: true, repeats: 0 },
            );
            return self.enqueue(topic);
        };
        (delivery.has_news, delivery.repeats) = (true, 0);
        if let Stage::Pausing(timer) = delivery.stage {
            self.pauses.remove(&timer);
            self.enqueue(topic);
        }
    }

    /// Offers the topic as a repeat after a pause, unless it is on its way already.
    pub fn remind(&mut self, topic: Topic, now: Instant) {
        if self.deliveries.get(&topic).is_none() {
            self.deliveries.insert(
                topic.clone(),
                Delivery { stage: Stage::Queued, has_news: false, repeats: 0 },
            );
            self.rest(topic, now);
        }
    }

    pub fn next(&mut self, now: Instant) -> Option<Push> {
        self.expire(now);
        let (id, topic) = self.queue.pop_first_if(|_, _| true)?;
        self.unacked.insert(id, (topic.clone(), now));
        let delivery = self.deliveries.get_mut(&topic)?;
        delivery.stage = Stage::Sent;
        Some(Push { id, topic, is_repeat: !std::mem::take(&mut delivery.has_news) })
    }

    /// A push with no id is the oldest: the Node SDK's acks carry none.
    pub fn acked(&mut self, id: Option<u64>, succeeded: bool, now: Instant) {
        let id = id.or(self.unacked.keys().next().copied());
        let Some((topic, sent)) = id.and_then(|id| self.unacked.remove(&id)) else { return };
        topic.record(succeeded.then(|| now - sent));
        // An ack does not prove that a config was fetched, so it comes up again until `withdraw` ends it.
        if succeeded && !matches!(topic, Topic::Config(..)) {
            self.finish(topic);
        } else {
            self.rest(topic, now);
        }
    }

    /// Takes back a push that turned out not to be needed.
    pub fn withdraw(&mut self, id: u64) {
        if let Some((topic, _)) = self.unacked.remove(&id) {
            self.finish(topic);
        }
    }

    /// Takes back a push that may not be sent just now, and offers it again later.
    pub fn postpone(&mut self, id: u64, now: Instant) {
        if let Some((topic, _)) = self.unacked.remove(&id) {
            self.rest(topic, now);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let overdue = self.unacked.values().next().map(|(_, sent)| *sent + ACK_TIMEOUT);
        overdue.into_iter().chain(self.pauses.keys().next().map(|&(end, _)| end)).min()
    }

    fn expire(&mut self, now: Instant) {
        while let Some((_, topic)) = self.pauses.pop_first_if(|&(end, _), _| end <= now) {
            self.enqueue(topic);
        }
        let is_overdue = |_: &_, (_, sent): &(_, Instant)| *sent + ACK_TIMEOUT <= now;
        while let Some((_, (topic, _))) = self.unacked.pop_first_if(is_overdue) {
            topic.record(None);
            self.rest(topic, now);
        }
    }

    fn has_news(&self, topic: &Topic) -> bool {
        self.deliveries.get(topic).is_some_and(|delivery| delivery.has_news)
    }

    fn finish(&mut self, topic: Topic) {
        if self.has_news(&topic) {
            self.enqueue(topic);
        } else {
            self.deliveries.remove(&topic);
        }
    }

    /// Pauses for twice as long as the last time, unless there is news.
    fn rest(&mut self, topic: Topic, now: Instant) {
        let Some(delivery) = self.deliveries.get(&topic).filter(|delivery| !delivery.has_news)
        else {
            return self.enqueue(topic);
        };
        let repeats = delivery.repeats;
        let pause = (FIRST_PAUSE * (1 << repeats.min(16))).min(LONGEST_PAUSE);
        let timer = (now + pause, self.next_id());
        self.pauses.insert(timer, topic.clone());
        let pausing = Delivery {
            stage: Stage::Pausing(timer),
            has_news: false,
            repeats: repeats.saturating_add(1),
        };
        self.deliveries.insert(topic, pausing);
    }

    fn enqueue(&mut self, topic: Topic) {
        if let Some(delivery) = self.deliveries.get_mut(&topic) {
            delivery.stage = Stage::Queued;
            let id = self.next_id();
            self.queue.insert(id, topic);
        }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ServiceKey;

    fn service() -> Topic {
        Topic::Service(Interest {
            service: ServiceKey::new("", "", "cart").unwrap(),
            clusters: Default::default(),
        })
    }

    fn config() -> Topic {
        Topic::Config(ConfigKey::new("", "G", "app.yml").unwrap(), Spelling::Blank)
    }

    #[test]
    fn changes_during_a_push_merge_into_one_more() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        outbox.changed(service());
        let first = outbox.next(now).unwrap();
        (0..100).for_each(|_| outbox.changed(service()));
        assert_eq!(outbox.next(now), None);

        outbox.acked(Some(first.id), true, now);
        assert!(!outbox.next(now).unwrap().is_repeat);
        outbox.acked(None, true, now);
        assert_eq!((outbox.next(now), outbox.deadline(), outbox.deliveries.len()), (None, None, 0));
    }

    #[test]
    fn a_config_is_offered_with_growing_pauses_until_it_is_withdrawn() {
        let (mut outbox, mut now) = (Outbox::default(), Instant::now());
        outbox.changed(config());
        let mut pauses_ms = Vec::new();
        for _ in 0..8 {
            let push = outbox.next(now).unwrap();
            outbox.acked(Some(push.id), true, now);
            pauses_ms.push((outbox.deadline().unwrap() - now).as_millis());
            now = outbox.deadline().unwrap();
        }
        assert_eq!(pauses_ms, [500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);

        let last = outbox.next(now).unwrap();
        assert!(last.is_repeat);
        outbox.withdraw(last.id);
        assert_eq!(outbox.deadline(), None);
    }

    #[test]
    fn news_does_not_wait_for_a_pause_to_end() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        outbox.changed(service());
        outbox.next(now).unwrap();
        assert_eq!(outbox.next(now + ACK_TIMEOUT), None);
        outbox.changed(service());
        assert!(!outbox.next(now + ACK_TIMEOUT).unwrap().is_repeat);
    }
}
