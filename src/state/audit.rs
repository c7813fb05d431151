//! The audit trails. A record is written with the change that it tells of, so neither exists without the other.

use std::ops::Range;

use nacre_storage::{Frozen, codec};
use serde::{Deserialize, Serialize};

use super::{Command, Edit, Fault, Outcome, State, View, rows};
use crate::model::{AuditRecord, Result, Trail};

/// The ids of the records that are kept, for each trail.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditExtents([Range<u64>; Trail::ALL.len()]);

impl AuditExtents {
    pub fn of(&self, trail: Trail) -> Range<u64> {
        self.0[trail as usize].clone()
    }
}

/// Applies a command, and records it if it changed anything.
pub(super) fn apply(command: Command, edit: &mut Edit) -> Result<Outcome> {
    let description = command.describe();
    let outcome = command.apply(edit)?;
    if let (Outcome::Changed, Some((trail, mut record))) = (outcome, description) {
        let kept = &mut edit.view.audit.0[trail as usize];
        (record.id, record.time_ms) = (kept.end, edit.view.time_ms);
        kept.end += 1;
        edit.put(rows::audit_record(trail, record.id), &record);
    }
    Ok(outcome)
}

pub(super) fn prune(edit: &mut Edit, trail: Trail, before: u64) -> Outcome {
    let kept = edit.view.audit.of(trail);
    let start = before.clamp(kept.start, kept.end);
    (kept.start..start).for_each(|id| edit.delete(rows::audit_record(trail, id)));
    edit.view.audit.0[trail as usize].start = start;
    Outcome::Changed
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    rows::each(tables, rows::AUDIT_EXTENTS, |extents| view.audit = extents)
}

impl State {
    /// Up to `limit` wanted records with ids below `before`, newest first. Blocks.
    pub fn audit_records(
        &self,
        trail: Trail,
        before: u64,
        limit: usize,
        is_wanted: impl Fn(&AuditRecord) -> bool,
    ) -> Result<Vec<AuditRecord>, Fault> {
        let kept = self.view().audit.of(trail);
        let (tables, mut end, mut found) =
            (self.tables.freeze()?, before.min(kept.end), Vec::new());
        // Scans run forwards, so go back by runs of ids that differ only in their last byte.
        while end > kept.start && found.len() < limit {
            let (start, newer) = ((end - 1) & !0xff, found.len());
            let first_key = rows::audit_record(trail, start);
            tables.scan(&first_key[..first_key.len() - 1], |_, value| {
                let record: AuditRecord = codec::decode(value)?;
                found.extend((record.id < end && is_wanted(&record)).then_some(record));
                Ok::<_, Fault>(())
            })?;
            found[newer..].reverse();
            end = start;
        }
        found.truncate(limit);
        Ok(found)
    }
}
