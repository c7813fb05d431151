//! How often an instance beats, and how long it may stay silent.

use std::time::Duration;

use crate::model::{Error, Metadata, Result};

const INTERVAL: &str = "preserved.heart.beat.interval";
const UNHEALTHY: &str = "preserved.heart.beat.timeout";
const REMOVED: &str = "preserved.ip.delete.timeout";

/// Both timeouts count from the last beat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pulse {
    pub interval: Duration,
    pub unhealthy_after: Duration,
    pub removed_after: Duration,
}

impl Default for Pulse {
    fn default() -> Self {
        let [interval, unhealthy_after, removed_after] = [5, 15, 30].map(Duration::from_secs);
        Self { interval, unhealthy_after, removed_after }
    }
}

impl Pulse {
    /// The defaults, with what the `preserved.*` keys say instead.
    pub fn of(metadata: &Metadata) -> Result<Self> {
        let (usual, json) = (Self::default(), metadata.as_json());
        // Most instances override nothing, and this runs for every beat.
        if ![INTERVAL, UNHEALTHY, REMOVED].iter().any(|key| json.contains(key)) {
            return Ok(usual);
        }
        let pairs = metadata.to_map();
        let read = |key: &str, default| match pairs.get(key).map(|text| text.trim()) {
            None | Some("") => Ok(default),
            Some(text) => match text.parse::<u32>() {
                Ok(ms @ 1..) => Ok(Duration::from_millis(ms.into())),
                _ => Err(Error::invalid(
                    key,
                    format_args!("must be a number of milliseconds, from 1 to {}", u32::MAX),
                )),
            },
        };
        let pulse = Self {
            interval: read(INTERVAL, usual.interval)?,
            unhealthy_after: read(UNHEALTHY, usual.unhealthy_after)?,
            removed_after: read(REMOVED, usual.removed_after)?,
        };
        if pulse.interval > pulse.unhealthy_after.min(pulse.removed_after) {
            let reason = format_args!("may not be longer than '{UNHEALTHY}' or '{REMOVED}'");
            return Err(Error::invalid(INTERVAL, reason));
        }
        Ok(pulse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_are_milliseconds_and_must_leave_time_to_beat() {
        let of = |key, value| Pulse::of(&Metadata::new([(key, value)]));
        assert_eq!(of(INTERVAL, " 1000 ").unwrap().interval, Duration::from_secs(1));
        assert_eq!(of(REMOVED, ""), Ok(Pulse::default()));
        for (key, value) in
            [(INTERVAL, "15001"), (REMOVED, "4999"), (UNHEALTHY, "5s"), (INTERVAL, "0")]
        {
            assert!(of(key, value).unwrap_err().to_string().contains(key), "{key}={value}");
        }
    }
}
