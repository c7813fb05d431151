//! Building a state again from a snapshot and the log: to go back in time, to mend sled, and to
//! compact it.

use std::{io::Read, path::Path, sync::Arc};

use crate::{
    Damage, Entry, Error, Frozen, Log, Options, Position, SnapshotFile, Store, Tables, archive,
    folder, recovery,
    snapshots::Snapshots,
    space::SLED_OVERHEAD,
    tables::{Base, Builds},
};

const READ_BYTES: usize = 1 << 20;

/// Scratch tables, and the entries that the caller must apply to them, since only it knows how.
pub struct Replay {
    tables: Tables,
    log: Log,
    options: Options,
    next: u64,
    end: u64,
    until_ms: u64,
}

/// What a replay can start from, and where it stops.
pub(crate) struct Plan<'a> {
    pub options: &'a Options,
    pub builds: Arc<Builds>,
    pub log: Log,
    pub end: u64,
    pub until_ms: u64,
}

impl Plan<'_> {
    /// Starts from the newest good snapshot that is early enough, or from nothing while the log is
    /// whole.
    pub fn start(self, snapshots: &Snapshots, floor: u64) -> Result<Replay, Error> {
        let time_of =
            |file: &SnapshotFile| file.position.as_ref().map_or(0, |position| position.time_ms);
        let mut usable = snapshots
            .selection(|file| file.next_index() <= self.end && time_of(file) <= self.until_ms);
        let load = |file: &SnapshotFile| self.builds.load(file.read(&*self.options.disk)?);
        if let Some(base) = recovery::newest_good(&mut usable, floor, load)? {
            return self.start_from(Some(base));
        }
        let earliest_ms = match floor {
            0 => self
                .log
                .read(0..self.end, READ_BYTES)?
                .iter()
                .map(|entry| entry.time_ms)
                .find(|&time| time > 0),
            _ => snapshots.files.iter().find(|file| file.next_index() >= floor).map(time_of),
        };
        if earliest_ms.unwrap_or(u64::MAX) > self.until_ms {
            return Err(Error::OutOfReach { earliest_ms });
        }
        if floor == 0 { self.start_from(None) } else { Err(recovery::no_snapshot(&usable, floor)) }
    }

    pub fn start_from(self, base: Option<Base>) -> Result<Replay, Error> {
        let tables = Tables::start(self.options, self.builds, base, None)?;
        let next = Position::next_index(tables.position().as_ref());
        Ok(Replay {
            tables,
            log: self.log,
            options: self.options.clone(),
            next,
            end: self.end,
            until_ms: self.until_ms,
        })
    }
}

impl Replay {
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// At most this many entries are still to come.
    pub fn remaining(&self) -> u64 {
        self.end.saturating_sub(self.next)
    }

    /// The next entries to apply; `None` at the end.
    pub fn next_entries(&mut self) -> Result<Option<Vec<Entry>>, Error> {
        if self.remaining() == 0 {
            return Ok(None);
        }
        self.tables.builds().go_on()?;
        if self.tables.is_backlogged() {
            self.tables.checkpoint()?;
        }
        let mut entries = self.log.read(self.next..self.end, READ_BYTES)?;
        if entries.first().map(|entry| entry.index) != Some(self.next) {
            return Err(missing(&self.options.dir, self.next));
        }
        if let Some(late) = entries.iter().position(|entry| entry.time_ms > self.until_ms) {
            self.end = entries[late].index;
            entries.truncate(late);
        }
        self.next += entries.len() as u64;
        Ok(Some(entries))
    }

    pub(crate) fn run<E: From<Error>>(
        mut self,
        apply: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Tables, E> {
        apply(&mut self)?;
        Ok(self.tables)
    }
}

fn missing(dir: &Path, index: u64) -> Error {
    Error::Lost(Damage::of(&dir.join(folder::LOG), format_args!("entry {index} is missing")))
}

impl Store {
    /// The state as it was at a time. `apply` applies the replay's entries to its tables. Blocks.
    pub fn rewind<E: From<Error>>(
        &self,
        time_ms: u64,
        apply: impl FnOnce(&mut Replay) -> Result<(), E>,
    ) -> Result<Frozen, E> {
        let snapshots = self.0.snapshots.lock();
        let end = Position::next_index(self.tables().position().as_ref());
        Ok(self.replay(&snapshots, end, time_ms)?.run(apply)?.freeze()?)
    }

    /// Verifies an archive of about `bytes` bytes, and gives its rows as tables that go with their
    /// last handle. Blocks.
    pub fn scratch(
        &self,
        archive: archive::Reader<impl Read>,
        bytes: u64,
    ) -> Result<Tables, Error> {
        self.require_room_for(bytes)?;
        let builds = self.tables().builds();
        Tables::start(&self.0.options, builds.clone(), Some(builds.load(archive)?), None)
    }

    /// Whether sled has failed, or takes far more room than its contents, and there is room to
    /// build it again.
    pub fn wants_rebuild(&self) -> bool {
        let Some(base) = self.tables().base() else { return false };
        let bound = SLED_OVERHEAD * base.packed_bytes + self.0.options.slack_bytes;
        let bloated =
            base.db.file().is_ok_and(|file| file.metadata().is_ok_and(|stats| stats.len() > bound));
        (bloated || base.db.is_faulty()) && self.room_to_replay().is_ok()
    }

    /// Replaces sled with a new one made from the newest good snapshot and the log, while reads and
    /// commits go on. `apply` applies the replay's entries to its tables. Blocks.
    pub fn rebuild<E: From<Error>>(
        &self,
        apply: impl FnOnce(&mut Replay) -> Result<(), E>,
    ) -> Result<(), E> {
        let snapshots = self.0.snapshots.lock();
        self.tables()
            .renew(|position| self.replay(&snapshots, position.index + 1, u64::MAX)?.run(apply))
    }

    fn replay(&self, snapshots: &Snapshots, end: u64, until_ms: u64) -> Result<Replay, Error> {
        self.room_to_replay()?;
        let (options, builds, log) =
            (&self.0.options, self.tables().builds().clone(), self.log().clone());
        Plan { options, builds, log, end, until_ms }
            .start(snapshots, recovery::floor(self.log().purged().as_ref()))
    }

    fn room_to_replay(&self) -> Result<(), Error> {
        let stored = self.tables().base().map_or(0, |base| base.packed_bytes);
        self.require_room_for(stored)
    }

    fn require_room_for(&self, packed: u64) -> Result<(), Error> {
        self.0.space.require(
            SLED_OVERHEAD.saturating_mul(packed).saturating_add(self.0.options.reserve_bytes),
        )
    }
}
