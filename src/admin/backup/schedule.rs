//! Backups at intervals. The files' names are the only record, so a restart neither skips one nor
//! adds one.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::fmt::strtime;
use nacre_storage::archive;
use nacre_storage::disk::{Disk, RealDisk};

use super::{Backups, Inventory};

const NAME: &str = "nacre-%Y%m%dT%H%M%SZ.backup";
/// A file that has been unfinished and untouched for this long was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Schedule {
    pub dir: PathBuf,
    pub period: Duration,
    pub keep: usize,
}

impl Backups {
    /// Takes a backup if one is due, and then deletes the oldest. Returns the time until the next.
    /// Blocks.
    pub fn follow(&self, schedule: &Schedule) -> io::Result<Duration> {
        RealDisk.create_dir(&schedule.dir)?;
        let (now, mut taken) = (Timestamp::now(), schedule.taken()?);
        // One from the future, after the clock was set back, must neither stop backups nor count as
        // the newest.
        taken.retain(|(time, _)| *time <= now);
        let last_ms = taken.last().map(|(time, _)| time.as_millisecond() as u64);
        self.upkeep.note(|upkeep| upkeep.scheduled_backup_ms = last_ms);
        let age = taken
            .last()
            .map_or(Duration::MAX, |(time, _)| now.duration_since(*time).unsigned_abs());
        if age < schedule.period {
            return Ok(schedule.period - age);
        }
        schedule.remove_abandoned()?;
        let (path, cut) =
            (schedule.dir.join(now.strftime(NAME).to_string()), self.store.tables().freeze()?);
        let inventory = Inventory::save(&path, |out| cut.write_archive(out, &path).map(drop))?;
        tracing::info!("backed up to {}: {inventory}", path.display());
        let older_kept = schedule.keep.saturating_sub(1);
        taken.iter().rev().skip(older_kept).try_for_each(|(_, path)| fs::remove_file(path))?;
        Ok(Duration::ZERO)
    }
}

impl Schedule {
    /// Oldest first. Files with other names are not ours, and are left alone.
    fn taken(&self) -> io::Result<Vec<(Timestamp, PathBuf)>> {
        let dated = |path: PathBuf| {
            let time =
                strtime::parse(NAME, path.file_name()?.to_str()?).ok()?.to_datetime().ok()?;
            Some((jiff::tz::Offset::UTC.to_timestamp(time).ok()?, path))
        };
        let mut taken: Vec<_> = RealDisk.list(&self.dir)?.into_iter().filter_map(dated).collect();
        taken.sort();
        Ok(taken)
    }

    fn remove_abandoned(&self) -> io::Result<()> {
        for path in RealDisk.list(&self.dir)?.iter().filter(|path| archive::is_unfinished(path)) {
            if path.metadata()?.modified()? + ABANDONED_AFTER < SystemTime::now() {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
