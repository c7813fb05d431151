//! What an administrator sees of this node's store.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nacre_storage::Usage;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Backups;
use crate::access::{Action, Caller, Resource};
use crate::model::Result;

pub struct Report {
    pub usage: Usage,
    pub free_bytes: u64,
    pub upkeep: Upkeep,
}

/// When things were last done.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Upkeep {
    pub scrubbed_ms: Option<u64>,
    /// By that scrub.
    pub damage_found: usize,
    /// The backups' own names tell this.
    #[serde(skip)]
    pub scheduled_backup_ms: Option<u64>,
    pub requested_backup_ms: Option<u64>,
}

/// Carries the `Upkeep` over a restart, in a file beside the store: it is this node's own, and losing it does no harm.
pub(super) struct Diary {
    path: PathBuf,
    upkeep: Mutex<Upkeep>,
}

impl Diary {
    pub fn open(data_dir: &Path) -> Self {
        let path = data_dir.join("upkeep.note");
        let saved = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let upkeep = saved.unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!(%error, "ignoring {}", path.display());
            }
            Upkeep::default()
        });
        Self { path, upkeep: Mutex::new(upkeep) }
    }

    pub fn read(&self) -> Upkeep {
        *self.upkeep.lock()
    }

    /// Blocks.
    pub fn note(&self, change: impl FnOnce(&mut Upkeep)) {
        let mut upkeep = self.upkeep.lock();
        change(&mut upkeep);
        let mut options = std::fs::File::options();
        let file = options.write(true).create(true).truncate(true).mode(0o600).open(&self.path);
        if let Err(error) = file.and_then(|mut file| file.write_all(&serde_json::to_vec(&*upkeep)?))
        {
            tracing::warn!(%error, "cannot write {}", self.path.display());
        }
    }
}

impl Report {
    pub fn is_short_of_space(&self) -> bool {
        self.free_bytes < self.usage.reserve
    }
}

impl Backups {
    pub fn report(&self, caller: &Caller) -> Result<Report> {
        caller.require(Action::Read, Resource::Server)?;
        let upkeep = self.upkeep.read();
        Ok(Report { usage: self.store.usage(), free_bytes: self.store.free_bytes()?, upkeep })
    }
}
