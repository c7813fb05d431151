//! What an administrator sees of this node's store.

use nacre_storage::Usage;

use super::Backups;
use crate::access::{Action, Caller, Resource};
use crate::model::Result;

pub struct Report {
    pub usage: Usage,
    pub free_bytes: u64,
    pub upkeep: Upkeep,
}

/// When things were last done. Only the scheduled backup is known from before this run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Upkeep {
    pub scrubbed_ms: Option<u64>,
    /// By that scrub.
    pub damage_found: usize,
    pub scheduled_backup_ms: Option<u64>,
    pub requested_backup_ms: Option<u64>,
}

impl Report {
    pub fn is_short_of_space(&self) -> bool {
        self.free_bytes < self.usage.reserve
    }
}

impl Backups {
    pub fn report(&self, caller: &Caller) -> Result<Report> {
        caller.require(Action::Read, Resource::Server)?;
        let upkeep = *self.upkeep.lock();
        Ok(Report { usage: self.store.usage(), free_bytes: self.store.free_bytes()?, upkeep })
    }
}
