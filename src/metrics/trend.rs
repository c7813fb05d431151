//! The last few minutes of the main figures, for the console's charts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Totals, totals};

pub const PERIOD: Duration = Duration::from_secs(5);
/// Ten minutes' worth.
const KEPT: usize = 120;

static READINGS: Mutex<VecDeque<(Instant, Totals)>> = Mutex::new(VecDeque::new());

/// What happened between two readings.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub requests_a_second: f64,
    pub connections: u64,
    /// The mean time from a push to its ack, if there was any.
    pub push_ms: Option<f64>,
}

/// To be called each `PERIOD`.
pub fn take_reading() {
    let (reading, mut readings) = ((Instant::now(), totals()), READINGS.lock());
    readings.push_back(reading);
    if readings.len() > KEPT + 1 {
        readings.pop_front();
    }
}

/// Oldest first.
pub fn samples() -> Vec<Sample> {
    let readings = READINGS.lock();
    let pairs = readings.iter().zip(readings.iter().skip(1));
    let samples = pairs.map(|((start, before), (end, after))| {
        let pushes = after.pushes.count - before.pushes.count;
        let push_time = after.pushes.time - before.pushes.time;
        Sample {
            requests_a_second: (after.requests - before.requests) as f64
                / (*end - *start).as_secs_f64(),
            connections: after.connections,
            push_ms: (pushes > 0).then(|| push_time.as_secs_f64() * 1e3 / pushes as f64),
        }
    });
    samples.collect()
}
