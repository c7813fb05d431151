//! The naming settings that an administrator changes at run time, for the whole cluster.

use serde::{Deserialize, Serialize};

use super::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    /// Whether persistent instances are probed.
    pub health_checks: bool,
    /// How many like results in a row change an instance's health.
    pub check_times: i64,
    pub udp_push: bool,
    /// How often a 1.x client polls while pushes reach it, and otherwise.
    pub pushed_poll_ms: i64,
    pub poll_ms: i64,
    pub light_beats: bool,
    /// What an HTTP registration is when it does not say.
    pub ephemeral_by_default: bool,
}

/// A new value for one of the `Switches`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Switch {
    HealthChecks(bool),
    CheckTimes(i64),
    UdpPush(bool),
    PushedPollMs(i64),
    PollMs(i64),
    LightBeats(bool),
    EphemeralByDefault(bool),
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            health_checks: true,
            check_times: 3,
            udp_push: true,
            pushed_poll_ms: 10_000,
            poll_ms: 3000,
            light_beats: true,
            ephemeral_by_default: true,
        }
    }
}

impl Switches {
    /// The longest that a client is told to wait between polls.
    pub const LONGEST_POLL_MS: i64 = 60_000;

    pub fn with(mut self, switch: Switch) -> Result<Self> {
        let within = |value: i64, least: i64, most: i64| {
            let refusal = || Error::invalid("value", format_args!("must be {least} to {most}"));
            (least..=most).contains(&value).then_some(value).ok_or_else(refusal)
        };
        let poll = |ms| within(ms, 1000, Self::LONGEST_POLL_MS);
        match switch {
            Switch::HealthChecks(on) => self.health_checks = on,
            Switch::CheckTimes(times) => self.check_times = within(times, 1, 100)?,
            Switch::UdpPush(on) => self.udp_push = on,
            Switch::PushedPollMs(ms) => self.pushed_poll_ms = poll(ms)?,
            Switch::PollMs(ms) => self.poll_ms = poll(ms)?,
            Switch::LightBeats(on) => self.light_beats = on,
            Switch::EphemeralByDefault(on) => self.ephemeral_by_default = on,
        }
        Ok(self)
    }
}
