//! Backup and restore. A backup is the store's archive, so it holds every table without knowing
//! any.

mod plan;
mod report;
mod restore;
mod schedule;
pub mod stopped;
mod upkeep;

use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use nacre_storage::{Frozen, Store, archive};
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use plan::{Action, Difference, Scope};
pub use report::{Report, Upkeep};
pub use restore::Restore;
pub use schedule::Schedule;

use self::report::Diary;
use crate::access::{self, Caller, Resource};
use crate::cluster::{Cluster, raft};
use crate::model::{Error, Limits, Result, wall_ms};
use crate::state::{Census, Fault, State};

/// Each holds a thread, and perhaps a copy of the data on disk.
const MOST_JOBS: usize = 4;
/// Clocks differ a little, but a time further ahead than this is a mistake, such as a wrong zone.
const CLOCK_TOLERANCE_MS: u64 = 5000;

/// The backup side of a running node.
pub struct Backups {
    store: Store,
    state: Arc<State>,
    cluster: Arc<Cluster>,
    limits: Limits,
    jobs: Arc<Semaphore>,
    upkeep: Diary,
}

/// The right to run one backup or restore, which only an administrator gets.
pub struct Job {
    caller: Caller,
    _slot: OwnedSemaphorePermit,
}

impl Backups {
    pub fn new(
        store: Store,
        state: Arc<State>,
        cluster: Arc<Cluster>,
        limits: Limits,
        data_dir: &Path,
    ) -> Self {
        Self {
            store,
            state,
            cluster,
            limits,
            jobs: Arc::new(Semaphore::new(MOST_JOBS)),
            upkeep: Diary::open(data_dir),
        }
    }

    pub fn admit(&self, caller: Caller) -> Result<Job> {
        caller.require(access::Action::Write, Resource::Server)?;
        let busy =
            |_| Error::Overloaded(format!("{MOST_JOBS} backups or restores are running already"));
        Ok(Job { caller, _slot: self.jobs.clone().try_acquire_owned().map_err(busy)? })
    }

    /// One consistent cut of all that is stored, now or at an earlier moment. Blocks.
    pub fn cut(&self, _: &Job, at: Option<Moment>) -> Result<Cut> {
        // A node that has lost its quorum must still be able to save what it has.
        let may_lag = Handle::current().block_on(self.cluster.catch_up()).is_err();
        let rows = match at.map(|at| at.time_ms(self.cluster.clock().now_ms())).transpose()? {
            None => self.store.tables().freeze()?,
            Some(time_ms) => {
                self.store.rewind(time_ms, |replay| raft::replay(replay, drop)).map_err(refusal)?
            }
        };
        self.upkeep.note(|upkeep| upkeep.requested_backup_ms = Some(wall_ms()));
        Ok(Cut { rows, may_lag })
    }
}

pub struct Cut {
    pub rows: Frozen,
    /// There was no leader to catch up with.
    pub may_lag: bool,
}

/// A moment in the past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    TimeMs(u64),
    Ago(Duration),
}

impl Moment {
    pub fn time_ms(self, now_ms: u64) -> Result<u64> {
        match self {
            Self::Ago(age) => {
                Ok(now_ms.saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX)))
            }
            Self::TimeMs(time_ms) if time_ms <= now_ms + CLOCK_TOLERANCE_MS => Ok(time_ms),
            Self::TimeMs(_) => Err(Error::invalid(
                "at",
                format_args!("is in the future; it is now {}", time(now_ms)),
            )),
        }
    }
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time =
            |time: jiff::Timestamp| Self::TimeMs(time.as_millisecond().try_into().unwrap_or(0));
        text.parse().map(time).or_else(|_| humantime::parse_duration(text).map(Self::Ago)).map_err(
            |_| "expected an age such as 10m, or a time with its zone such as 2027-01-31T09:30:00+01:00",
        )
    }
}

/// In RFC 3339, exact enough to be given to `--at`.
pub fn time(time_ms: u64) -> String {
    let time =
        i64::try_from(time_ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    format!("{:.3}", time.unwrap_or(jiff::Timestamp::MAX))
}

/// What a backup file holds.
#[derive(Serialize)]
pub struct Inventory {
    #[serde(flatten)]
    pub census: Census,
    pub bytes: u64,
    /// When the last change in it was made, if there is any.
    pub last_change: Option<String>,
}

impl Inventory {
    /// Reads a whole backup, and checks every checksum. `name` is what errors call it.
    pub fn of(input: impl Read, name: &Path) -> Result<Self, Fault> {
        let mut census = Census::default();
        let summary =
            archive::Reader::new(input, name)?.scan(|key, value| census.count(key, value))?;
        Ok(Self::new(census, &summary))
    }

    /// Makes a backup file: `fill` writes it under a temporary name, then it is synced, verified
    /// and renamed.
    pub fn save<E: From<Fault>>(
        path: &Path,
        fill: impl FnOnce(&mut dyn io::Write) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut census = Census::default();
        let summary = archive::save(path, fill, |key, value| census.count(key, value))?;
        Ok(Self::new(census, &summary))
    }

    fn new(census: Census, summary: &archive::Summary) -> Self {
        let time_ms = summary.position.as_ref().map(|at| at.time_ms).filter(|&time_ms| time_ms > 0);
        Self { census, bytes: summary.bytes, last_change: time_ms.map(time) }
    }
}

impl std::fmt::Display for Inventory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {}", self.census, bytesize::ByteSize(self.bytes))?;
        self.last_change.iter().try_for_each(|time| write!(f, ", last changed at {time}"))
    }
}

/// Tells what the caller got wrong from a fault of this node.
fn refusal(error: io::Error) -> Error {
    match error.downcast::<Fault>() {
        Ok(Fault::OutOfReach { earliest_ms }) => {
            let earliest = earliest_ms.map_or("now".to_owned(), time);
            Error::invalid(
                "at",
                format_args!("is out of reach; the earliest possible time is {earliest}"),
            )
        }
        Ok(fault @ (Fault::BadArchive(_) | Fault::NewerFormat { .. })) => {
            Error::invalid("file", format_args!("cannot be restored: {fault}"))
        }
        Ok(fault) => fault.into(),
        Err(error) => Error::internal(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_an_age_or_a_time_with_its_zone() {
        let at = |text: &str| text.parse::<Moment>().ok()?.time_ms(7_200_000).ok();
        assert_eq!(at("10m"), Some(6_600_000));
        assert_eq!(at("1h 30m"), Some(1_800_000));
        assert_eq!(at("1970-01-01T02:00:00.5+01:00"), Some(3_600_500));
        assert_eq!(at(&time(1234)), Some(1234));
        assert_eq!([at("1970-01-01T01:00:00"), at("1970-01-02T00:00:00Z"), at("10")], [None; 3]);
    }
}
