//! The commands that take and free locks. As in Nacos, a lock has a time limit and no owner.

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Edit, Fault, Outcome, View, rows};
use crate::model::{Error, Result};

const MOST_LOCKS: usize = 1_000_000;

/// The outcome is `Changed` if the lock was taken, or was held and is now free.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LockCommand {
    Acquire {
        name: Box<str>,
        for_ms: u64,
    },
    Release {
        name: Box<str>,
    },
    /// Drops the rows of those of these locks that have run out.
    Forget {
        names: Vec<Box<str>>,
    },
}

impl LockCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let now_ms = edit.view.time_ms;
        let is_held = |view: &View, name: &str| {
            view.locks.get(name).is_some_and(|&until_ms| until_ms > now_ms)
        };
        let changed = match self {
            Self::Acquire { name, .. } if is_held(&edit.view, &name) => false,
            Self::Acquire { .. } if edit.view.locks.len() >= MOST_LOCKS => {
                return Err(Error::Overloaded(format!(
                    "the limit of {MOST_LOCKS} locks is reached"
                )));
            }
            Self::Acquire { name, for_ms } => {
                let until_ms = now_ms.saturating_add(for_ms);
                edit.put(rows::lock(&name), &(&name, until_ms));
                edit.view.locks.insert(name, until_ms);
                true
            }
            Self::Release { name } => {
                let was_held = is_held(&edit.view, &name);
                remove(edit, &name);
                was_held
            }
            Self::Forget { mut names } => {
                names.retain(|name| !is_held(&edit.view, name));
                names.iter().for_each(|name| remove(edit, name));
                false
            }
        };
        Ok(if changed { Outcome::Changed } else { Outcome::Unchanged })
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Acquire { name, .. } | Self::Release { name } => name.len(),
            Self::Forget { names } => names.iter().map(|name| name.len()).sum(),
        }
    }
}

fn remove(edit: &mut Edit, name: &str) {
    if edit.view.locks.remove(name).is_some() {
        edit.delete(rows::lock(name));
    }
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    rows::each(tables, rows::LOCKS, |(name, until_ms)| _ = view.locks.insert(name, until_ms))
}
