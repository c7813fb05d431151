//! `nacre verify`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bytesize::ByteSize;
use nacre_storage::Report;
use serde_json::json;

use super::progress;
use crate::admin::backup::{self, Inventory, stopped};

const EXAMPLES: &str = "Examples:
  nacre verify monday.backup
  nacre verify --data-dir data";

/// Check every checksum of a backup or of a stopped server's folder, without writing to it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// A backup or a snapshot
    #[arg(required_unless_present = "data_dir", conflicts_with = "data_dir")]
    file: Option<PathBuf>,
    /// A data folder
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let Some(file) = &self.file else {
            return self.folder(self.data_dir.as_deref().unwrap_or(Path::new("")));
        };
        if file.is_dir() {
            bail!("{} is a folder; a data folder is checked with --data-dir", file.display());
        }
        let inventory = Inventory::of(progress::read("verifying", file)?.0, file)?;
        if self.json {
            return Ok(writeln!(stdout(), "{}", serde_json::to_string(&inventory)?)?);
        }
        Ok(writeln!(stdout(), "{} is intact: {inventory}", file.display())?)
    }

    fn folder(&self, dir: &Path) -> Result<()> {
        let (report, census) = stopped::verify(dir, progress::countdown("verifying"))?;
        let damage: Vec<_> = report.mendable.iter().map(|damage| format!("{damage}")).collect();
        let mut out = stdout();
        if self.json {
            let fatal = report.fatal.as_ref().map(ToString::to_string);
            writeln!(out, "{}", json!({ "holds": census, "mendable": damage, "fatal": fatal }))?;
        } else {
            describe(&mut out, &report)?;
            damage.iter().try_for_each(|damage| writeln!(out, "damage: {damage}"))?;
        }
        match (report.fatal, census) {
            (Some(fatal), _) => Err(fatal.into()),
            _ if !damage.is_empty() => bail!(
                "{} is damaged, but no data is lost. Start the server, which mends it, and check the disk",
                dir.display()
            ),
            (_, Some(census)) if !self.json => {
                Ok(writeln!(out, "{} is intact: {census}", dir.display())?)
            }
            _ => Ok(()),
        }
    }
}

fn describe(out: &mut impl Write, report: &Report) -> Result<()> {
    match &report.entries {
        Some(held) if held.is_empty() => writeln!(out, "log: no entries")?,
        Some(held) => writeln!(out, "log: entries {} to {}", held.start, held.end - 1)?,
        None => {}
    }
    if report.torn_bytes > 0 {
        writeln!(
            out,
            "log: ends in {} bytes of a write that was never acknowledged",
            report.torn_bytes
        )?;
    }
    for file in &report.snapshots {
        let time = backup::time(file.position.as_ref().map_or(0, |position| position.time_ms));
        writeln!(out, "snapshot: {}, {}, as of {time}", file.path.display(), ByteSize(file.bytes))?;
    }
    if let Some(position) = &report.checkpoint {
        writeln!(out, "sled: up to entry {}", position.index)?;
    }
    Ok(())
}
