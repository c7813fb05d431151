//! The folder of a stopped server: checking it and reading a state out of it, without writing to
//! it.

use std::{ops::Range, path::Path, sync::Arc};

use tempfile::TempDir;

use crate::{
    Error, Frozen, Log, Options, Position, Replay, SnapshotFile,
    error::At,
    folder::{self, Lock},
    log,
    recovery::{self, Survey},
    replay::Plan,
    snapshots::Snapshots,
    tables::{Base, Builds},
};

/// A locked folder. The cuts that it gives live in its scratch folder, and must be dropped before
/// it.
pub struct Stopped {
    options: Options,
    /// The same, but for the scratch folder.
    scratch: Options,
    builds: Arc<Builds>,
    _scratch_dir: TempDir,
    _lock: Lock,
}

/// What a folder holds, and what is wrong with it.
#[derive(Default)]
pub struct Report {
    /// `None` if the log cannot be read.
    pub entries: Option<Range<u64>>,
    /// The size of a write that was cut off before it was acknowledged, which is not damage.
    pub torn_bytes: usize,
    /// The good ones, oldest first.
    pub snapshots: Vec<SnapshotFile>,
    /// How far sled reaches, if it is whole and has been written to.
    pub checkpoint: Option<Position>,
    /// Damage that loses nothing, because the rest of the folder makes up for it.
    pub mendable: Vec<Error>,
    /// Why a server would refuse the folder.
    pub fatal: Option<Error>,
}

impl Stopped {
    /// Work in progress goes to a temporary folder inside `scratch`, which needs a few times the
    /// size of the state.
    pub fn open(options: Options, scratch: &Path) -> Result<Self, Error> {
        if ![folder::LOG, folder::SLED, folder::RESTORING]
            .iter()
            .any(|name| options.dir.join(name).exists())
        {
            return Err(Error::NoStore(options.dir));
        }
        let lock = Lock::take_whole(&options.dir)?;
        let scratch_dir =
            tempfile::Builder::new().prefix("nacre-scratch-").tempdir_in(scratch).at(scratch)?;
        let scratch = Options { dir: scratch_dir.path().into(), ..options.clone() };
        let builds = Arc::new(Builds::new(&scratch.dir)?);
        Ok(Self { options, scratch, builds, _scratch_dir: scratch_dir, _lock: lock })
    }

    /// The state at a time, or with `u64::MAX` after the last entry. That includes the entries
    /// above the saved commit index, since they may have been acknowledged. `apply` applies the
    /// replay's entries to its tables.
    pub fn state_at<E: From<Error>>(
        &self,
        time_ms: u64,
        apply: impl FnOnce(&mut Replay) -> Result<(), E>,
    ) -> Result<Frozen, E> {
        let Survey { scan, snapshots, .. } = Survey::take(&self.options)?;
        let sled = if time_ms == u64::MAX { self.whole_sled()? } else { None };
        sled.iter()
            .try_for_each(|base| recovery::check_reach(&self.options, base, &scan, &snapshots))?;
        let floor = recovery::floor(scan.catalog.facts.purged.as_ref());
        let end = scan.catalog.facts.held.end.max(snapshots.next_index());
        let plan = self.plan(Log::stopped(scan.catalog), end, time_ms);
        let replay =
            match sled.filter(|base| next_index(Some(base)) >= floor.max(snapshots.next_index())) {
                Some(base) => plan.start_from(Some(base))?,
                None => plan.start(&snapshots, floor)?,
            };
        Ok(replay.run(apply)?.freeze()?)
    }

    /// The latest state that the intact parts of a damaged folder add up to, and how many later
    /// entries are known to have been left out.
    pub fn salvage<E: From<Error>>(
        &self,
        apply: impl FnOnce(&mut Replay) -> Result<(), E>,
    ) -> Result<(Frozen, u64), E> {
        let sled = self.whole_sled()?;
        let load = |file: &SnapshotFile| self.builds.load(file.read(&*self.options.disk)?);
        let later = next_index(sled.as_ref()) + 1;
        let base =
            recovery::newest_good(&mut Snapshots::list(&self.options)?, later, load)?.or(sled);
        let from = next_index(base.as_ref());
        let (log, seen_end) =
            log::salvage(&*self.options.disk, &self.options.dir.join(folder::LOG), from)?;
        let end = log.last_index().map_or(from, |last| last + 1);
        let cut = self.plan(log, end, u64::MAX).start_from(base)?.run(apply)?.freeze()?;
        Ok((cut, seen_end.saturating_sub(end)))
    }

    /// Checks every checksum.
    pub fn verify(&self) -> Result<Report, Error> {
        let mut report = Report::default();
        let mut snapshots = Snapshots::list(&self.options)?;
        for file in snapshots.files.clone() {
            match file.read(&*self.options.disk).and_then(|reader| reader.verify()) {
                Err(error @ Error::BadArchive(_)) => snapshots.note_damaged(&file.path, error),
                result => drop(result?),
            }
        }
        let sled = match self.builds.open_copy(&Builds::new(&self.options.dir)?) {
            Err(error @ Error::BadTables(_)) => {
                report.mendable.push(error);
                None
            }
            result => result?,
        };
        match self.verify_log(&mut report, &snapshots, sled.as_ref()) {
            Err(error @ Error::Lost(_)) => report.fatal = Some(error),
            result => result?,
        }
        report.checkpoint = sled.and_then(|base| base.position);
        report.snapshots = snapshots.files;
        report.mendable.extend(snapshots.damaged.into_iter().map(|(_, error)| error));
        Ok(report)
    }

    fn verify_log(
        &self,
        report: &mut Report,
        good: &Snapshots,
        sled: Option<&Base>,
    ) -> Result<(), Error> {
        let Survey { scan, snapshots, .. } = Survey::take(&self.options)?;
        report.entries = Some(scan.catalog.facts.held.clone());
        report.torn_bytes = scan.end.as_ref().map_or(0, |end| end.torn.len());
        report.mendable.extend(scan.damage.clone().map(Error::Covered));
        sled.iter()
            .try_for_each(|base| recovery::check_reach(&self.options, base, &scan, &snapshots))?;
        let floor = recovery::floor(scan.catalog.facts.purged.as_ref());
        let sled_serves = next_index(sled) >= floor.max(snapshots.next_index());
        if sled_serves || good.next_index() >= floor {
            Ok(())
        } else {
            Err(recovery::no_snapshot(good, floor))
        }
    }

    fn whole_sled(&self) -> Result<Option<Base>, Error> {
        match self.builds.open_copy(&Builds::new(&self.options.dir)?) {
            Err(Error::BadTables(damage)) => {
                tracing::warn!(%damage, "doing without sled");
                Ok(None)
            }
            result => result,
        }
    }

    fn plan(&self, log: Log, end: u64, until_ms: u64) -> Plan<'_> {
        Plan { options: &self.scratch, builds: self.builds.clone(), log, end, until_ms }
    }
}

fn next_index(base: Option<&Base>) -> u64 {
    Position::next_index(base.and_then(|base| base.position.as_ref()))
}
