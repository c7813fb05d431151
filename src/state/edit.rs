//! The next view and the rows that go with it, built up by the commands of one log entry.

use nacre_storage::{Batch, codec};
use serde::Serialize;

use super::audit::AuditExtents;
use super::{Change, Fault, View, rows};

pub(super) struct Edit {
    pub view: View,
    batch: Batch,
    changes: Vec<Change>,
    fault: Option<Fault>,
    first_revision: u64,
    first_audit: AuditExtents,
}

impl Edit {
    pub fn new(mut view: View, time_ms: u64) -> Self {
        view.time_ms = view.time_ms.max(time_ms);
        Self {
            first_revision: view.revision,
            first_audit: view.audit.clone(),
            view,
            batch: Batch::default(),
            changes: Vec::new(),
            fault: None,
        }
    }

    pub fn next_revision(&mut self) -> u64 {
        self.view.revision += 1;
        self.view.revision
    }

    pub fn put(&mut self, key: Vec<u8>, row: &impl Serialize) {
        match codec::encode(row) {
            Ok(value) => self.batch.put(key, value.into()),
            Err(fault) => self.fault = Some(fault),
        }
    }

    pub fn delete(&mut self, key: Vec<u8>) {
        self.batch.delete(key);
    }

    pub fn changed(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// For work that changes one thing several times. Observers see only its end, so they hear once.
    pub fn as_one_change<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.changes.len();
        let result = work(self);
        self.changes.truncate(before + 1);
        result
    }

    pub fn finish(mut self) -> Result<(View, Batch, Vec<Change>), Fault> {
        let revision = self.view.revision;
        if revision != self.first_revision {
            self.put(rows::REVISION.to_vec(), &revision);
        }
        if self.view.audit != self.first_audit {
            self.put(rows::AUDIT_EXTENTS.to_vec(), &self.view.audit.clone());
        }
        self.fault.map_or(Ok((self.view, self.batch, self.changes)), Err)
    }
}
