//! Opening a folder: what can be trusted, what is rebuilt, and what is refused.

use std::{sync::Arc, time::Instant};

use crate::{
    Damage, Error, Log, Mark, Options, Position, SnapshotFile, Tables,
    disk::{self, Disk, RealDisk},
    error::At,
    folder::{self, Lock},
    log::Scan,
    snapshots::Snapshots,
    tables::{Base, Builds},
};

pub fn open(options: &Options) -> Result<(Log, Tables, Snapshots), Error> {
    RealDisk.create_dir(&options.dir).at(&options.dir)?;
    open_locked(options, Lock::take_whole(&options.dir)?)
}

pub fn open_locked(options: &Options, lock: Lock) -> Result<(Log, Tables, Snapshots), Error> {
    let Survey { mut scan, mut snapshots, mended } = Survey::take(options)?;
    let builds = Arc::new(Builds::new(&options.dir)?);
    let needed = snapshots.next_index().max(floor(scan.catalog.facts.purged.as_ref()));
    let base = match whole_sled(&builds)? {
        Some(base) if Position::next_index(base.position.as_ref()) >= needed => {
            check_reach(options, &base, &scan, &snapshots)?;
            Some(base)
        }
        behind => {
            // It goes only once it is replaced: if the folder is refused, it is worth salvaging.
            let rebuilt = rebuild(options, &builds, &scan, &mut snapshots)?;
            behind.iter().try_for_each(|base| builds.disown(&base.db))?;
            rebuilt
        }
    };
    let unused = std::mem::take(&mut scan.unused);
    let log = Log::start(options, scan, lock)?;
    if let Some(mark) = mended {
        log.wait(|log, done| log.purge(mark, done)).at(&options.dir)?;
    }
    unused.iter().try_for_each(|path| options.disk.remove(path).at(path))?;
    // Made after the log, so that this folder without a log means that one was lost.
    let sled = options.dir.join(folder::SLED);
    RealDisk.create_dir(&sled).at(&sled)?;
    disk::prepare(&*options.disk, &snapshots.dir)?;
    snapshots.set_aside()?;
    let tables = Tables::start(options, builds, base, Some(log.clone()))?;
    Ok((log, tables, snapshots))
}

/// The log and the snapshots of a folder, read without writing anything.
pub struct Survey {
    pub scan: Scan,
    pub snapshots: Snapshots,
    /// The log was damaged where a snapshot covers it, and counts as purged up to here.
    pub mended: Option<Mark>,
}

impl Survey {
    pub fn take(options: &Options) -> Result<Self, Error> {
        let dir = options.dir.join(folder::LOG);
        let (mut scan, mut snapshots) =
            (Scan::read(&*options.disk, &dir)?, Snapshots::list(options)?);
        let was_used = options.dir.join(folder::SLED).exists() || !snapshots.files.is_empty();
        if scan.end.is_none() && was_used {
            return Err(Error::Lost(Damage::of(&dir, "it holds no log segment")));
        }
        let Some((missing, damage)) = scan.gap(&dir) else {
            return Ok(Self { scan, snapshots, mended: None });
        };
        let Some(mark) = scan.bridge.clone() else { return Err(Error::Lost(damage)) };
        let verify = |file: &SnapshotFile| file.read(&*options.disk)?.verify();
        if newest_good(&mut snapshots, mark.index.saturating_add(1), verify)?.is_none() {
            return Err(Error::Lost(damage));
        }
        tracing::warn!(%damage, entries = ?missing, "a snapshot covers the damaged part of the log, which is dropped");
        scan.catalog.purge(mark.clone());
        Ok(Self { scan, snapshots, mended: Some(mark) })
    }
}

/// The first index that the log can still supply.
pub fn floor(purged: Option<&Mark>) -> u64 {
    purged.map_or(0, |mark| mark.index.saturating_add(1))
}

/// Fails if sled has seen entries that the log has lost, which no checksum in the log can show.
pub fn check_reach(
    options: &Options,
    base: &Base,
    scan: &Scan,
    snapshots: &Snapshots,
) -> Result<(), Error> {
    let facts = &scan.catalog.facts;
    let reach = facts.held.end.max(floor(facts.purged.as_ref())).max(snapshots.next_index());
    match base.position.as_ref().filter(|position| position.index >= reach) {
        None => Ok(()),
        Some(Position { index, .. }) => {
            let what =
                format_args!("it ends before entry {reach}, but entry {index} has been applied");
            Err(Error::Lost(Damage::of(&options.dir.join(folder::LOG), what)))
        }
    }
}

fn whole_sled(builds: &Builds) -> Result<Option<Base>, Error> {
    match builds.open() {
        Err(Error::BadTables(damage)) => {
            tracing::warn!(%damage, "setting sled aside, to rebuild it");
            builds.set_aside().map(|()| None)
        }
        other => other,
    }
}

fn rebuild(
    options: &Options,
    builds: &Builds,
    scan: &Scan,
    snapshots: &mut Snapshots,
) -> Result<Option<Base>, Error> {
    let (floor, started) = (floor(scan.catalog.facts.purged.as_ref()), Instant::now());
    let load = |file: &SnapshotFile| builds.load(file.read(&*options.disk)?);
    let Some(base) = newest_good(snapshots, floor, load)? else {
        return if floor == 0 { Ok(None) } else { Err(no_snapshot(snapshots, floor)) };
    };
    builds.adopt(&base.db)?;
    tracing::info!(took = ?started.elapsed(), "rebuilt sled from the newest snapshot");
    Ok(Some(base))
}

/// Tries the snapshots that reach the log's floor, newest first, until one proves whole.
pub fn newest_good<T>(
    snapshots: &mut Snapshots,
    floor: u64,
    attempt: impl Fn(&SnapshotFile) -> Result<T, Error>,
) -> Result<Option<T>, Error> {
    while let Some(file) = snapshots.files.last().filter(|file| file.next_index() >= floor).cloned()
    {
        match attempt(&file) {
            Err(error @ Error::BadArchive(_)) => snapshots.note_damaged(&file.path, error),
            result => return result.map(Some),
        }
    }
    Ok(None)
}

pub fn no_snapshot(snapshots: &Snapshots, floor: u64) -> Error {
    Error::Lost(match snapshots.damaged.first() {
        Some((_, Error::BadArchive(damage))) => damage.clone(),
        _ => {
            Damage::of(&snapshots.dir, format_args!("no snapshot holds the entries before {floor}"))
        }
    })
}
