//! Looking at, stopping and promoting gray versions. Publishing a draft that has a target starts one.

use std::sync::Arc;

use super::{Config, Configs, Draft};
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Attributes, ConfigKey, Error, Expected, Gray, Namespace, Result, Subject, check_length,
};
use crate::state::{ConfigCommand, Outcome};

impl Configs {
    /// In order of precedence.
    pub fn grays_of(&self, caller: &Caller, key: &ConfigKey) -> Result<Vec<Arc<Gray>>> {
        caller.require(Action::Read, Resource::Config(key))?;
        Ok(self.state.view().grays_of(key).to_vec())
    }

    /// Also those of configs that have no main version.
    pub fn grays_in(&self, caller: &Caller, namespace: &Namespace) -> Vec<(ConfigKey, Arc<Gray>)> {
        let view = self.state.view();
        let all = view.grays.range(ConfigKey::within(namespace, None));
        all.filter(|(key, _)| caller.may(Action::Read, Resource::Config(key)))
            .flat_map(|(key, grays)| grays.iter().map(|gray| (key.clone(), gray.clone())))
            .collect()
    }

    pub async fn gray(&self, caller: &Caller, key: &ConfigKey, name: &str) -> Result<Config> {
        let found = self.read(caller, key, |view| {
            view.gray_named(key, name).map(|gray| (gray.head.clone(), Some(gray.clone())))
        });
        found.await?.ok_or_else(|| Error::NotFound(Subject::Version, format!("{name} of {key}")))
    }

    /// Its clients go back to the main version.
    pub async fn stop_gray(&self, caller: &Caller, key: ConfigKey, name: &str) -> Result<Outcome> {
        caller.require(Action::Write, Resource::Config(&key))?;
        check_length("grayName", name, 160)?;
        self.propose(stop(caller, key, name, Expected::Anything)).await
    }

    /// Stops the version with this tag or, if there is none, the one with this name.
    pub async fn stop_tagged(&self, caller: &Caller, key: ConfigKey, tag: &str) -> Result<Outcome> {
        let name = {
            let view = self.state.view();
            let tagged = view.grays_of(&key).iter().find(|gray| gray.target.as_tag() == Some(tag));
            tagged.map_or_else(|| tag.to_owned(), |gray| gray.target.name())
        };
        self.stop_gray(caller, key, &name).await
    }

    /// Makes a gray version the main one and stops it, in one step, so that its clients never see the old content.
    /// `expected` is of the gray version.
    pub async fn promote(
        &self,
        caller: &Caller,
        key: ConfigKey,
        name: &str,
        expected: Expected,
    ) -> Result<Outcome> {
        caller.require(Action::Write, Resource::Config(&key))?;
        let Config { head, content, .. } = self.gray(caller, &key, name).await?;
        expected.check(&key, Some(&head))?;
        let draft = Draft {
            content: content.text.clone(),
            attributes: Attributes::clone(&head.latest.attributes),
            note: format!("promoted from the gray version {name}").into(),
            ..Draft::default()
        };
        let publish = self.publish_command(caller, key.clone(), draft)?;
        let stop = stop(caller, key, name, Expected::Revision(head.latest.revision));
        self.propose(ConfigCommand::All(vec![publish, stop])).await
    }
}

fn stop(caller: &Caller, key: ConfigKey, name: &str, expected: Expected) -> ConfigCommand {
    ConfigCommand::StopGray { key, name: name.to_owned(), expected, author: caller.author() }
}
