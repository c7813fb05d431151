//! Decides when a connection has been silent for too long. It takes ticks and events, and reads no clock, so a server
//! that was itself paused blames nobody for that pause.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub const TICK: Duration = Duration::from_secs(1);
/// SDKs speak every 5 s. One that has been silent for this long is asked whether it is there.
const QUIET: Duration = Duration::from_secs(15);
const SILENT: Duration = Duration::from_secs(25);
const NO_PONG: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Alive,
    Quiet,
    Silent,
    NoPong,
    /// No SDK has set it up, and it has no call in flight.
    Unused,
}

#[derive(Default)]
pub struct Silence {
    ticks_since_heard: AtomicU32,
    /// Counts from 1, and stays 0 on a connection that is not pinged.
    ticks_since_pong: AtomicU32,
    long_calls: AtomicU32,
}

impl Silence {
    pub fn heard(&self) {
        self.ticks_since_heard.store(0, Relaxed);
    }

    /// After the first call, the client must go on answering pings.
    pub fn ponged(&self) {
        self.ticks_since_pong.store(1, Relaxed);
    }

    /// While the result is held, the connection does not count as unused.
    pub fn busy(&self) -> impl Drop + use<'_> {
        struct Busy<'a>(&'a Silence);
        impl Drop for Busy<'_> {
            fn drop(&mut self) {
                self.0.heard();
                self.0.long_calls.fetch_sub(1, Relaxed);
            }
        }
        self.long_calls.fetch_add(1, Relaxed);
        Busy(self)
    }

    /// Never early, and at most one tick late.
    pub fn tick(&self, is_set_up: bool, unused_after: Duration) -> Verdict {
        let is_idle = self.long_calls.load(Relaxed) == 0;
        let lasted = TICK * self.ticks_since_heard.fetch_add(1, Relaxed);
        let is_pinged = self.ticks_since_pong.load(Relaxed) > 0;
        if is_pinged && TICK * self.ticks_since_pong.fetch_add(1, Relaxed) > NO_PONG {
            return Verdict::NoPong;
        }
        match is_set_up {
            true if lasted >= SILENT => Verdict::Silent,
            true if lasted == QUIET => Verdict::Quiet,
            false if is_idle && lasted >= unused_after => Verdict::Unused,
            _ => Verdict::Alive,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next verdict other than `Alive`, and the whole seconds that have surely passed by then.
    fn next(silence: &Silence, is_set_up: bool) -> Option<(usize, Verdict)> {
        let verdicts = std::iter::repeat_with(|| silence.tick(is_set_up, Duration::from_secs(30)));
        verdicts.take(100).enumerate().find(|(_, verdict)| *verdict != Verdict::Alive)
    }

    #[test]
    fn an_sdk_is_asked_once_before_it_is_given_up() {
        let silence = Silence::default();
        assert_eq!(next(&silence, true), Some((15, Verdict::Quiet)));
        silence.heard();
        assert_eq!(next(&silence, true), Some((15, Verdict::Quiet)));
        assert_eq!(next(&silence, true), Some((9, Verdict::Silent)));
    }

    #[test]
    fn a_long_call_keeps_a_connection_only_while_pings_are_answered() {
        let silence = Silence::default();
        let busy = silence.busy();
        assert_eq!(next(&silence, false), None);
        drop(busy);
        assert_eq!(next(&silence, false), Some((30, Verdict::Unused)));

        let _busy = silence.busy();
        silence.ponged();
        assert_eq!(next(&silence, false), Some((20, Verdict::NoPong)));
    }
}
