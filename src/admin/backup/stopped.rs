//! Backup, restore and verification of a folder that no server is using.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, anyhow};
use nacre_storage::{Frozen, Options, Report, Stopped, Store, archive};

use super::{Inventory, Moment, refusal};
use crate::cluster::raft;
use crate::model::wall_ms;
use crate::state::{Census, Fault};

/// Writes a backup of the folder's last state, or of an earlier one. `progress` hears how many log
/// entries are left to apply.
pub fn backup(
    dir: &Path,
    file: &Path,
    at: Option<Moment>,
    progress: impl FnMut(u64),
) -> Result<Inventory> {
    let time_ms = at.map_or(Ok(u64::MAX), |at| at.time_ms(wall_ms()))?;
    let folder = open_beside(dir, file)?;
    let cut =
        folder.state_at(time_ms, |replay| raft::replay(replay, progress)).map_err(explained)?;
    save(&cut, file)
}

/// Writes a backup of what is intact in a damaged folder. Also returns how many later log entries
/// are known to be left out.
pub fn salvage(dir: &Path, file: &Path, progress: impl FnMut(u64)) -> Result<(Inventory, u64)> {
    let folder = open_beside(dir, file)?;
    let (cut, left_out) = folder.salvage(|replay| raft::replay(replay, progress))?;
    Ok((save(&cut, file)?, left_out))
}

/// Fills a new or empty folder, as the one node of a new cluster. `name` is what errors call the
/// backup.
pub fn restore(dir: &Path, backup: impl Read, name: &Path) -> Result<()> {
    let archive = archive::Reader::new(backup, name)?;
    let time_ms = archive.position().map_or(0, |position| position.time_ms);
    Store::restore(Options::new(dir), archive, |store| raft::found(store, time_ms))?;
    Ok(())
}

/// Checks every checksum, and counts what the folder holds unless it is too damaged to be used.
pub fn verify(dir: &Path, progress: impl FnMut(u64)) -> Result<(Report, Option<Census>)> {
    let folder = Stopped::open(Options::new(dir), &std::env::temp_dir())?;
    let report = folder.verify()?;
    if report.fatal.is_some() {
        return Ok((report, None));
    }
    let cut = folder.state_at(u64::MAX, |replay| raft::replay(replay, progress))?;
    let mut census = Census::default();
    cut.scan(&[], |key, value| census.count(key, value))?;
    Ok((report, Some(census)))
}

/// The system's temporary folder is often memory, so the work is done where the backup will go.
fn open_beside(dir: &Path, file: &Path) -> Result<Stopped> {
    let file = std::path::absolute(file)?;
    Ok(Stopped::open(Options::new(dir), file.parent().unwrap_or(&file))?)
}

fn save(cut: &Frozen, file: &Path) -> Result<Inventory> {
    Ok(Inventory::save(file, |out| cut.write_archive(out, file).map(drop))?)
}

fn explained(error: io::Error) -> anyhow::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Fault::OutOfReach { .. }) => anyhow!(refusal(error)),
        _ => anyhow!(error),
    }
}
