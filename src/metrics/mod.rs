//! What the process counts as it works. `api::metrics` names these for Prometheus.
//!
//! They are statics, as the log is, so that recording needs nothing handed down. Labels are `&'static str`, so no
//! user's text can become one.

mod instruments;
pub mod trend;

use std::collections::BTreeMap;

use parking_lot::Mutex;

pub use instruments::{Checks, Counter, Gauge, Held, Histogram, Pushes, Timer, Total};

use crate::model::Error;

/// Client sockets, HTTP and gRPC together.
pub static CONNECTIONS: Gauge = Gauge::new();
pub static CONNECTION_LIMIT: Gauge = Gauge::new();
pub static CONNECTIONS_REFUSED: Counter = Counter::new();
/// SDK connections that have been set up.
pub static SDK_CONNECTIONS: Gauge = Gauge::new();
/// Those of them that have listened to a config.
pub static SDK_LISTENERS: Gauge = Gauge::new();
pub static LONG_POLLS: Gauge = Gauge::new();

/// By method and route.
pub static HTTP_REQUESTS: Family<(&str, &str)> = Family::new();
/// By the type of the SDK's request.
pub static SDK_REQUESTS: Family<&str> = Family::new();
static REFUSALS: [Counter; Cause::ALL.len()] = [const { Counter::new() }; _];

pub static CONFIG_READS: Counter = Counter::new();
pub static CONFIG_PUBLISHES: Counter = Counter::new();
pub static CONFIG_PUSHES: Pushes = Pushes::new();
pub static SERVICE_PUSHES: Pushes = Pushes::new();

pub static INSTANCES: Gauge = Gauge::new();
pub static SUBSCRIPTIONS: Gauge = Gauge::new();
/// Distro's messages. Those that are lost are made up for by repairs.
pub static DISTRO_SENT: Counter = Counter::new();
pub static DISTRO_RECEIVED: Counter = Counter::new();
pub static DISTRO_LOST: Counter = Counter::new();
pub static DISTRO_REPAIRS: Counter = Counter::new();
pub static TCP_CHECKS: Checks = Checks::new("tcp");
pub static HTTP_CHECKS: Checks = Checks::new("http");
pub static MYSQL_CHECKS: Checks = Checks::new("mysql");

pub static WRITES: Histogram = Histogram::new();
pub static LOG_SYNCS: Histogram = Histogram::new();
pub static DAMAGE_FOUND: Counter = Counter::new();
pub static UPKEEP_FAILURES: Counter = Counter::new();

pub static LOGGED_ERRORS: Counter = Counter::new();
pub static LOGGED_WARNINGS: Counter = Counter::new();

/// Histograms that differ by label.
pub struct Family<L>(Mutex<BTreeMap<L, &'static Histogram>>);

impl<L: Ord + Copy> Family<L> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Takes a lock: call it once for each label, and keep the result.
    pub fn series(&self, label: L) -> &'static Histogram {
        self.0.lock().entry(label).or_insert_with(|| Box::leak(Box::default()))
    }

    /// Those that have seen something.
    pub fn used(&self) -> Vec<(L, &'static Histogram)> {
        let all = self.0.lock();
        all.iter()
            .map(|(&label, &series)| (label, series))
            .filter(|it| it.1.total().count > 0)
            .collect()
    }
}

/// Why a request was refused.
#[derive(Clone, Copy)]
pub enum Cause {
    Invalid,
    Denied,
    NotFound,
    Conflict,
    Overloaded,
    Unavailable,
    Internal,
}

impl Cause {
    pub const ALL: [(Self, &str); 7] = [
        (Self::Invalid, "invalid"),
        (Self::Denied, "denied"),
        (Self::NotFound, "not_found"),
        (Self::Conflict, "conflict"),
        (Self::Overloaded, "overloaded"),
        (Self::Unavailable, "unavailable"),
        (Self::Internal, "internal"),
    ];

    pub fn refusals(self) -> &'static Counter {
        &REFUSALS[self as usize]
    }
}

pub fn note_refusal(error: &Error) {
    let cause = match error {
        Error::Missing(_) | Error::Invalid { .. } | Error::Unsupported(_) => Cause::Invalid,
        Error::Denied(_) => Cause::Denied,
        Error::NotFound(..) => Cause::NotFound,
        Error::Exists(..) | Error::NotEmpty(..) | Error::Stale | Error::Conflict(_) => {
            Cause::Conflict
        }
        Error::Overloaded(_) => Cause::Overloaded,
        Error::Unavailable(_) => Cause::Unavailable,
        Error::Internal(_) => Cause::Internal,
    };
    cause.refusals().add(1);
}

/// The few figures that a status page shows. All but `connections` count from the start of the process.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    pub requests: u64,
    pub connections: u64,
    pub pushes: Total,
}

pub fn totals() -> Totals {
    // An open console polls, and would mostly chart itself.
    let is_console = |route| matches!(route, "" | "/index.html" | "/ui/*");
    let http = HTTP_REQUESTS.used().into_iter();
    let http = http.filter(|((_, route), _)| !is_console(*route)).map(|(_, series)| series);
    let sdk = SDK_REQUESTS.used().into_iter().map(|(_, series)| series);
    let (config, service) = (CONFIG_PUSHES.acked.total(), SERVICE_PUSHES.acked.total());
    Totals {
        requests: http.chain(sdk).map(|series| series.total().count).sum(),
        connections: CONNECTIONS.get(),
        pushes: Total { count: config.count + service.count, time: config.time + service.time },
    }
}
