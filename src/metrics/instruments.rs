//! Things to count with. Each is a few atomics: recording takes no lock and allocates nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The upper bounds of a histogram's buckets. One more bucket takes the rest.
const BOUNDS_MICROS: [u64; 17] = [
    10, 25, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 10_000_000,
];

/// It only rises.
pub struct Counter(AtomicU64);

impl Counter {
    pub(super) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How many of something there are now: the sum of its [`Held`] shares.
pub struct Gauge(AtomicU64);

impl Gauge {
    pub(super) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn hold(&'static self, count: usize) -> Held {
        let mut held = Held { gauge: self, count: 0 };
        held.set(count);
        held
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A share of a gauge. It is given back on drop, so no path can make the gauge drift.
pub struct Held {
    gauge: &'static Gauge,
    count: u64,
}

impl Held {
    pub fn set(&mut self, count: usize) {
        let change = (count as u64).wrapping_sub(self.count);
        if change != 0 {
            self.gauge.0.fetch_add(change, Relaxed);
            self.count = count as u64;
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Durations. prometheus-client's own histogram takes a lock.
pub struct Histogram {
    buckets: [AtomicU64; BOUNDS_MICROS.len() + 1],
    micros: AtomicU64,
}

/// Subtract an earlier reading from a later one for a rate or a mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub count: u64,
    pub time: Duration,
}

impl Histogram {
    pub const fn new() -> Self {
        Self { buckets: [const { AtomicU64::new(0) }; _], micros: AtomicU64::new(0) }
    }

    pub fn observe(&self, took: Duration) {
        let micros = (took + Duration::from_nanos(500)).as_micros() as u64;
        self.buckets[BOUNDS_MICROS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
        self.micros.fetch_add(micros, Relaxed);
    }

    /// Observes the time until the result is dropped, so work that is cancelled counts too.
    pub fn time(&self) -> Timer<'_> {
        Timer { histogram: self, started: Instant::now() }
    }

    /// Each bucket's upper bound in seconds, and what fell into that bucket alone.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = BOUNDS_MICROS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::INFINITY]);
        bounds.zip(self.buckets.iter().map(|bucket| bucket.load(Relaxed))).collect()
    }

    pub fn total(&self) -> Total {
        let count = self.buckets.iter().map(|bucket| bucket.load(Relaxed)).sum();
        Total { count, time: Duration::from_micros(self.micros.load(Relaxed)) }
    }
}

impl Default for Histogram {
    fn default() -> Self {
        Self::new()
    }
}

pub struct Timer<'a> {
    histogram: &'a Histogram,
    started: Instant,
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.histogram.observe(self.started.elapsed());
    }
}

/// The pushes of one kind.
pub struct Pushes {
    /// From sending to the client's ack.
    pub acked: Histogram,
    /// Refused by the client, or not acked in time.
    pub failed: Counter,
    longest_micros: AtomicU64,
}

impl Pushes {
    pub(super) const fn new() -> Self {
        Self { acked: Histogram::new(), failed: Counter::new(), longest_micros: AtomicU64::new(0) }
    }

    /// `None` for a push that failed.
    pub fn record(&self, took: Option<Duration>) {
        let Some(took) = took else { return self.failed.add(1) };
        self.acked.observe(took);
        self.longest_micros.fetch_max(took.as_micros() as u64, Relaxed);
    }

    /// The slowest push since the last call.
    pub fn take_longest(&self) -> Duration {
        Duration::from_micros(self.longest_micros.swap(0, Relaxed))
    }
}

/// The health checks of one kind.
pub struct Checks {
    pub kind: &'static str,
    pub passed: Counter,
    pub failed: Counter,
}

impl Checks {
    pub(super) const fn new(kind: &'static str) -> Self {
        Self { kind, passed: Counter::new(), failed: Counter::new() }
    }

    pub fn record(&self, passed: bool) {
        if passed { &self.passed } else { &self.failed }.add(1);
    }

    pub fn count(&self) -> u64 {
        self.passed.get() + self.failed.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_own_bucket() {
        let histogram = Histogram::new();
        for micros in [0, 10, 11, 60_000_000] {
            histogram.observe(Duration::from_micros(micros));
        }
        let filled: Vec<_> = histogram.buckets().into_iter().filter(|it| it.1 > 0).collect();
        assert_eq!(filled, [(0.00001, 2), (0.000025, 1), (f64::INFINITY, 1)]);
        assert_eq!(histogram.total(), Total { count: 4, time: Duration::from_micros(60_000_021) });
    }

    #[test]
    fn a_gauge_is_the_sum_of_its_live_shares() {
        static GAUGE: Gauge = Gauge::new();
        let (mut first, second) = (GAUGE.hold(5), GAUGE.hold(1));
        first.set(2);
        assert_eq!(GAUGE.get(), 3);
        drop((first, second));
        assert_eq!(GAUGE.get(), 0);
    }
}
