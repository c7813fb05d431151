//! Greets each address twice a second, and answers the greetings of others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::greeting::twins;
use super::{Address, Greeting, Liveness};
use crate::cluster::node::Node;
use crate::cluster::peers::{DialError, Unanswered, ask};

const PERIOD: Duration = Duration::from_millis(500);
/// However much news there is, an address is left alone for this long.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const PATIENCE: Duration = Duration::from_millis(1500);

/// One task for each address in the roster.
#[derive(Default)]
pub struct Greeters(BTreeMap<Address, AbortOnDropHandle<()>>);

impl Greeters {
    pub fn follow_roster(&mut self, node: &Arc<Node>) {
        let roster = node.roster.lock();
        self.0.retain(|address, _| roster.found.contains_key(address));
        for address in roster.found.keys() {
            self.0.entry(address.clone()).or_insert_with(|| {
                AbortOnDropHandle::new(tokio::spawn(node.clone().keep_greeting(address.clone())))
            });
        }
    }
}

impl Node {
    async fn keep_greeting(self: Arc<Self>, address: Address) {
        // A node behind address translation may be unable to reach itself.
        if Some(&address) == self.peering.advertise.as_ref() {
            self.roster.lock().met_self(&address);
            return self.news.notify_one();
        }
        let mut hurry = self.hurry.subscribe();
        let mut channel = self.dialer.channel(&address);
        loop {
            let ours = self.greeting();
            let answer = timeout(PATIENCE, ask(channel.clone(), &ours)).await;
            let answer = answer.unwrap_or(Err(Unanswered::Silent));
            if matches!(answer, Err(Unanswered::NotSent(DialError::NewRun))) {
                self.roster.lock().vacate(&address, None);
                channel = self.dialer.channel(&address);
                continue;
            }
            {
                let mut roster = self.roster.lock();
                let judge = |theirs: Greeting| match ours.quarrel_with(&theirs) {
                    None if roster.has_twin_of(&theirs) => Err(twins(theirs.id)),
                    None => Ok(theirs),
                    Some(quarrel) => Err(quarrel),
                };
                match answer.map(|answer| answer.and_then(judge)) {
                    Ok(Ok(theirs)) if theirs.run == ours.run => roster.met_self(&address),
                    Ok(Ok(theirs)) => {
                        self.clock.observe(theirs.time_ms);
                        if theirs.disowns(&ours) {
                            self.removed.cancel();
                        }
                        roster.met(&address, theirs, channel.clone());
                    }
                    Ok(Err(quarrel)) => {
                        roster.vacate(&address, None);
                        roster.missed(
                            &address,
                            format!("and this node refuse each other: {quarrel}"),
                        );
                    }
                    Err(failure) => {
                        if matches!(
                            failure,
                            Unanswered::NotSent(DialError::Closed | DialError::Stranger)
                        ) {
                            roster.vacate(&address, None);
                        }
                        roster.missed(&address, failure.to_string());
                    }
                }
            }
            self.news.notify_one();
            sleep(SHORTEST_PAUSE).await;
            _ = timeout(PERIOD - SHORTEST_PAUSE, hurry.changed()).await;
        }
    }

    pub async fn answer_greeting(&self, theirs: Greeting) -> Result<Greeting, String> {
        if let Some(quarrel) = self.greeting().quarrel_with(&theirs) {
            return Err(quarrel);
        }
        // A node that has just restarted looks like a twin until its last run is missed.
        for tries_left in (0..10).rev() {
            if !self.roster.lock().has_twin_of(&theirs) {
                break;
            } else if tries_left == 0 {
                return Err(twins(theirs.id));
            }
            self.hurry.send_replace(());
            sleep(2 * SHORTEST_PAUSE).await;
        }
        if theirs.run != self.run {
            self.clock.observe(theirs.time_ms);
            if self.roster.lock().was_greeted(&theirs) {
                self.hurry.send_replace(());
            }
            self.news.notify_one();
        }
        Ok(self.greeting())
    }

    /// A peer that misses this finds the port closed soon after.
    pub async fn say_goodbye(&self) {
        let goodbye = self.greeting();
        let channels: Vec<_> = {
            let roster = self.roster.lock();
            let up = roster.nodes.keys().filter(|id| roster.state(**id) == Liveness::Up);
            up.filter_map(|id| roster.channel(*id)).collect()
        };
        let goodbyes = channels.into_iter().map(|channel| ask(channel, &goodbye));
        _ = timeout(PERIOD, join_all(goodbyes)).await;
    }
}
