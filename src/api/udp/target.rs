//! The subscriptions of one UDP port. Each has at most one push in flight, and changes meanwhile merge into the next.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::datagram::Datagram;
use crate::access::{Action, Caller, Resource};
use crate::model::{Map, Result, Switches};
use crate::naming::{Client, Interest};

/// There is no call to unsubscribe: a subscription ends when its client has missed the longest poll by a margin.
const LIFETIME: Duration = Duration::from_millis(Switches::LONGEST_POLL_MS as u64 + 15_000);
const MOST_TRIES: u8 = 3;

pub struct Target {
    client: Client,
    subscriptions: Map<Interest, Subscription>,
    /// The subscription that each push in flight belongs to.
    tokens: Map<u64, Interest>,
}

struct Subscription {
    caller: Caller,
    renewed: Instant,
    /// Its last push was acked.
    is_reached: bool,
    flight: Option<Flight>,
    _place: OwnedSemaphorePermit,
}

struct Flight {
    token: u64,
    /// `None` after the last try, when a late ack still counts.
    due: Option<Instant>,
    tries: u8,
    /// The service has changed since.
    is_stale: bool,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Change,
    /// No ack came for the push that was due then.
    Silence(Instant),
}

impl Flight {
    /// `None` if nothing is to be sent now.
    fn tries_before_next(&mut self, cause: Cause, is_reached: &mut bool) -> Option<u8> {
        match cause {
            Cause::Change => self.is_stale = true,
            Cause::Silence(at) => {
                self.due.take_if(|due| *due == at)?;
                *is_reached = false;
            }
        }
        let tries = if self.is_stale { 0 } else { self.tries };
        (self.due.is_none() && tries < MOST_TRIES).then_some(tries)
    }
}

impl Target {
    pub fn new(client: Client) -> Self {
        Self { client, subscriptions: Map::default(), tokens: Map::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.subscriptions.is_empty()
    }

    /// Returns whether pushes are known to arrive.
    pub fn renew(
        &mut self,
        caller: &Caller,
        interest: Interest,
        places: &Arc<Semaphore>,
    ) -> Result<bool> {
        caller.require(Action::Read, Resource::Service(&interest.service))?;
        let (caller, renewed) = (caller.clone(), Instant::now());
        if let Some(known) = self.subscriptions.get_mut(&interest) {
            (known.caller, known.renewed) = (caller, renewed);
            return Ok(known.is_reached);
        }
        if let Ok(place) = places.clone().try_acquire_owned() {
            self.client.subscribe(&caller, &interest)?;
            let new =
                Subscription { caller, renewed, is_reached: false, flight: None, _place: place };
            self.subscriptions.insert(interest, new);
        }
        Ok(false)
    }

    /// The datagram to send now, if any. A retry carries the current list, since clients apply whatever comes.
    pub fn push(
        &mut self,
        interest: &Interest,
        cause: Cause,
        due: Instant,
        switches: &Switches,
    ) -> Option<Bytes> {
        let subscription = self.subscriptions.get_mut(interest)?;
        let tries = match &mut subscription.flight {
            Some(flight) => flight.tries_before_next(cause, &mut subscription.is_reached)?,
            None => matches!(cause, Cause::Change).then_some(0)?,
        };
        let may_read = subscription.caller.may(Action::Read, Resource::Service(&interest.service));
        if !(may_read && switches.udp_push) {
            self.end(interest);
            return None;
        }
        let answer = self.client.pull(interest)?;
        let Datagram { token, bytes } = Datagram::of(interest, &answer, switches.pushed_poll_ms);
        let flight = Flight { token, due: Some(due), tries: tries + 1, is_stale: false };
        if let Some(lost) = subscription.flight.replace(flight) {
            self.tokens.remove(&lost.token);
        }
        self.tokens.insert(token, interest.clone());
        Some(bytes)
    }

    /// Returns the subscription if it has news waiting.
    pub fn acked(&mut self, token: u64) -> Option<Interest> {
        let interest = self.tokens.remove(&token)?;
        let subscription = self.subscriptions.get_mut(&interest)?;
        subscription.is_reached = true;
        subscription.flight.take()?.is_stale.then_some(interest)
    }

    /// Ends the subscriptions that have lapsed. Returns whether any is left.
    pub fn sweep(&mut self, now: Instant) -> bool {
        let lapsed = self.subscriptions.iter().filter(|(_, it)| it.renewed + LIFETIME <= now);
        let lapsed: Vec<Interest> = lapsed.map(|(interest, _)| interest.clone()).collect();
        lapsed.iter().for_each(|interest| self.end(interest));
        !self.is_empty()
    }

    fn end(&mut self, interest: &Interest) {
        if let Some(flight) = self.subscriptions.remove(interest).and_then(|it| it.flight) {
            self.tokens.remove(&flight.token);
        }
        self.client.forget(interest);
    }
}
