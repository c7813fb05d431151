//! What the log holds. New variants go at the end: their order is the format.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{AccountChange, ConfigCommand, Edit, NamespaceCommand, ServiceCommand, audit};
use crate::model::{Result, Trail};

/// Roughly what a command takes in the log besides its contents.
pub(super) const FIXED_WEIGHT: usize = 256;

/// One log entry: the commands that arrived while the previous entry was being written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proposal {
    pub time_ms: u64,
    pub commands: Vec<Command>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Config(ConfigCommand),
    Service(ServiceCommand),
    Account(AccountChange),
    PruneAudit { trail: Trail, before: u64 },
    Namespace(NamespaceCommand),
    Lock(super::LockCommand),
    Adopt(Box<super::Adoption>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Changed,
    /// The state was already as the command wanted it.
    Unchanged,
}

impl Command {
    /// A command that refuses must do so before it edits anything.
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        match self {
            Self::Config(command) => command.apply(edit),
            Self::Service(command) => command.apply(edit),
            Self::Lock(command) => command.apply(edit),
            Self::Adopt(adoption) => adoption.apply(edit),
            Self::Account(change) => change.command.apply(edit),
            Self::PruneAudit { trail, before } => Ok(audit::prune(edit, trail, before)),
            Self::Namespace(command) => command.apply(edit),
        }
    }

    /// Roughly the bytes that it takes in the log.
    pub fn weight(&self) -> usize {
        FIXED_WEIGHT
            + match self {
                Self::Config(command) => command.weight(),
                Self::Service(command) => command.weight(),
                Self::Lock(command) => command.weight(),
                Self::Adopt(adoption) => adoption.weight(),
                Self::Account(_) | Self::PruneAudit { .. } => 0,
                Self::Namespace(_) => 0,
            }
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} commands", self.commands.len())
    }
}
