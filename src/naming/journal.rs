//! The changes to this node's claims, on their way to its peers and to its note.

use std::sync::{Arc, OnceLock};
use std::thread::Thread;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Holder};
use crate::model::{Instance, ServiceKey};

/// A claim as it travels. Its run, service, address and holder identify it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub service: ServiceKey,
    pub holder: Holder,
    pub time: u64,
    pub instance: Arc<Instance>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum State {
    Held,
    Withdrawn,
    /// The claim no longer exists.
    Dropped,
}

impl Record {
    pub fn of(service: &ServiceKey, claim: &Claim) -> Self {
        Self {
            service: service.clone(),
            holder: claim.holder,
            time: claim.time,
            instance: claim.instance.clone(),
            state: if claim.withdrawn { State::Withdrawn } else { State::Held },
        }
    }

    pub fn dropped(self) -> Self {
        Self { state: State::Dropped, ..self }
    }

    /// Roughly its bytes, in memory or on the wire.
    pub fn weight(&self) -> usize {
        let instance = &self.instance;
        128 + self.service.as_bytes().len() + instance.id.len() + instance.metadata.as_json().len()
    }
}

#[derive(Default)]
pub(super) struct Journal {
    changes: Mutex<Vec<Record>>,
    reader: OnceLock<Thread>,
}

impl Journal {
    /// The calling thread is unparked whenever there is something to take.
    pub fn read_here(&self) {
        self.reader.get_or_init(std::thread::current);
    }

    /// Called under the service's lock, which keeps the changes of one claim in order.
    pub fn add(&self, record: Record) {
        let mut changes = self.changes.lock();
        changes.push(record);
        let is_first = changes.len() == 1;
        drop(changes);
        if is_first {
            self.wake_reader();
        }
    }

    pub fn wake_reader(&self) {
        if let Some(reader) = self.reader.get() {
            reader.unpark();
        }
    }

    pub fn take(&self) -> Vec<Record> {
        std::mem::take(&mut self.changes.lock())
    }
}
