//! Publishing and removing, one config at a time or several in one step.

use std::sync::Arc;

use super::Configs;
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Attributes, ConfigKey, Error, Expected, Fingerprint, Limits, Result, Set, Target,
};
use crate::state::{Command, ConfigCommand, Outcome, Publish};

const MOST_WRITES_IN_A_STEP: usize = 10_000;

/// What to publish.
#[derive(Default)]
pub struct Draft {
    pub content: String,
    pub attributes: Attributes,
    /// Of the version that this one replaces.
    pub expected: Expected,
    pub note: Box<str>,
    /// Makes it a gray version for these clients, and leaves the main version alone.
    pub target: Option<Target>,
}

pub enum Write {
    Publish(Box<Draft>),
    Remove(Expected),
}

impl Configs {
    /// Publishing the same content and attributes again makes no new version.
    pub async fn publish(&self, caller: &Caller, key: ConfigKey, draft: Draft) -> Result<Outcome> {
        self.propose(self.publish_command(caller, key, draft)?).await
    }

    /// Its gray versions go with it.
    pub async fn remove(&self, caller: &Caller, key: ConfigKey) -> Result<Outcome> {
        self.remove_if(caller, key, Expected::Anything).await
    }

    pub async fn remove_if(
        &self,
        caller: &Caller,
        key: ConfigKey,
        expected: Expected,
    ) -> Result<Outcome> {
        self.propose(remove_command(caller, key, expected)?).await
    }

    /// Makes all of the writes or none, and no reader sees some without the others.
    pub async fn write_all(
        &self,
        caller: &Caller,
        writes: Vec<(ConfigKey, Write)>,
    ) -> Result<Outcome> {
        check_write_count(writes.len())?;
        let (mut seen, mut commands) = (Set::default(), Vec::new());
        for (key, write) in writes {
            if !seen.insert(key.clone()) {
                return Err(Error::invalid("configs", format_args!("name {key} twice")));
            }
            let command = match write {
                Write::Publish(draft) => self.publish_command(caller, key.clone(), *draft),
                Write::Remove(expected) => remove_command(caller, key.clone(), expected),
            };
            commands.push(command.map_err(|error| match error {
                Error::Denied(_) => error,
                _ => Error::invalid("configs", format_args!("hold {key}, where {error}")),
            })?);
        }
        // One step is one log entry, so it may be as large as one config.
        let bytes: usize = commands.iter().map(ConfigCommand::content_bytes).sum();
        let limit = self.limits.config_bytes;
        if bytes > limit {
            let reason = format_args!("have {bytes} bytes together; the limit is {limit}");
            return Err(Error::invalid("configs", reason));
        }
        if commands.is_empty() {
            return Ok(Outcome::Unchanged);
        }
        self.propose(ConfigCommand::All(commands)).await
    }

    pub(super) fn check(&self, caller: &Caller, key: &ConfigKey, draft: &Draft) -> Result<()> {
        caller.require(Action::Write, Resource::Config(key))?;
        check_content(&draft.content, &draft.attributes, &self.limits)?;
        crate::model::check_length("note", &draft.note, 512)
    }

    pub(super) fn publish_command(
        &self,
        caller: &Caller,
        key: ConfigKey,
        draft: Draft,
    ) -> Result<ConfigCommand> {
        self.check(caller, &key, &draft)?;
        crate::metrics::CONFIG_PUBLISHES.add(1);
        let Draft { content, attributes, expected, note, target } = draft;
        let publish = Publish {
            key,
            fingerprint: Fingerprint::of(&content),
            content,
            attributes: Arc::new(attributes),
            expected,
            author: caller.author(),
            note,
            keep_versions: self.retention.versions,
        };
        Ok(match target {
            Some(target) => ConfigCommand::PublishGray(Box::new((publish, target))),
            None => ConfigCommand::Publish(publish),
        })
    }

    pub(super) async fn propose(&self, command: ConfigCommand) -> Result<Outcome> {
        self.cluster.propose(Command::Config(command)).await
    }
}

pub fn check_content(content: &str, attributes: &Attributes, limits: &Limits) -> Result<()> {
    if content.trim_start().is_empty() {
        return Err(Error::missing("content"));
    }
    limits.check_config(content)?;
    attributes.check()
}

pub fn check_write_count(count: usize) -> Result<()> {
    if count > MOST_WRITES_IN_A_STEP {
        let reason = format_args!("number more than the limit of {MOST_WRITES_IN_A_STEP}");
        return Err(Error::invalid("configs", reason));
    }
    Ok(())
}

fn remove_command(caller: &Caller, key: ConfigKey, expected: Expected) -> Result<ConfigCommand> {
    caller.require(Action::Write, Resource::Config(&key))?;
    Ok(ConfigCommand::Remove { key, expected, author: caller.author() })
}
