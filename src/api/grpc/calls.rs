//! The calls of one connection that are under way. At rest it has a stream and no other, which takes no allocation.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::relay::Relay;

/// Any number of calls.
pub struct Calls<F>(Option<FuturesUnordered<F>>);

impl<F: Future> Calls<F> {
    pub fn new() -> Self {
        Self(None)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn push(&mut self, call: F) {
        self.0.get_or_insert_default().push(call);
    }

    /// Polls those that have been woken.
    pub fn advance(&mut self, cx: &mut Context<'_>, mut ended: impl FnMut(F::Output)) {
        while let Some(calls) = &mut self.0
            && let Poll::Ready(next) = calls.poll_next_unpin(cx)
        {
            match next {
                Some(output) => ended(output),
                None => self.0 = None,
            }
        }
    }
}

/// Room for one call, beside the connection's other state: a push then has less memory to fetch.
pub struct Resident<'a, F> {
    call: Pin<&'a mut Option<F>>,
    relay: Relay,
}

impl<'a, F: Future> Resident<'a, F> {
    pub fn new(room: Pin<&'a mut Option<F>>) -> Self {
        Self { call: room, relay: Relay::new() }
    }

    /// Gives `call` back if the room is taken.
    pub fn admit(&mut self, call: F) -> Option<F> {
        if self.call.is_some() {
            return Some(call);
        }
        self.call.set(Some(call));
        None
    }

    /// Polls the call if it has been woken.
    pub fn advance(&mut self, cx: &Context<'_>, ended: impl FnOnce(F::Output)) {
        let call = self.call.as_mut().as_pin_mut().filter(|_| self.relay.is_woken());
        let Some(mut call) = call else { return };
        if let Poll::Ready(output) = self.relay.poll(cx, |cx| call.as_mut().poll(cx)) {
            self.call.set(None);
            self.relay = Relay::new();
            ended(output);
        }
    }
}
