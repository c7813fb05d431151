//! The operations on configs.

mod history;
mod listeners;

use std::sync::Arc;

pub use history::Retention;
pub use listeners::{ConfigSink, Listener};

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::metrics;
use crate::model::{Attributes, ConfigKey, Error, Fingerprint, Head, Limits, Md5, Result};
use crate::state::{Change, Command, ConfigCommand, Content, Contents, Outcome, Publish, State};
use listeners::Listeners;

pub struct Configs {
    state: Arc<State>,
    cluster: Arc<Cluster>,
    listeners: Arc<Listeners>,
    limits: Limits,
    retention: Retention,
}

/// A config as it is now.
pub struct Config {
    pub head: Arc<Head>,
    pub content: Arc<Content>,
}

/// What to publish.
#[derive(Default)]
pub struct Draft {
    pub content: String,
    pub attributes: Attributes,
    /// Refuse if the config exists with another MD5.
    pub expected: Option<Md5>,
    pub note: Box<str>,
}

impl Configs {
    pub fn new(
        state: Arc<State>,
        cluster: Arc<Cluster>,
        limits: Limits,
        retention: Retention,
    ) -> Self {
        let listeners = Arc::new(Listeners::default());
        let to_tell = listeners.clone();
        state.observe(move |change| {
            if let Change::Config(key) = change {
                to_tell.tell(key);
            }
        });
        Self { state, cluster, listeners, limits, retention }
    }

    pub fn count(&self) -> usize {
        self.state.view().configs.len()
    }

    pub async fn get(&self, caller: &Caller, key: &ConfigKey) -> Result<Option<Config>> {
        caller.require(Action::Read, Resource::Config(key))?;
        metrics::CONFIG_READS.add(1);
        let mut pruned = None;
        loop {
            let Some(head) = self.state.view().configs.get(key).cloned() else { return Ok(None) };
            if let Some(content) = self.content(&head).await? {
                return Ok(Some(Config { head, content }));
            }
            // Newer versions pushed this one out of the history while it was being read.
            if pruned.replace(head.latest.revision) == Some(head.latest.revision) {
                return Err(Error::Unavailable(format!(
                    "the content of {key} cannot be read just now"
                )));
            }
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    }

    async fn content(&self, head: &Arc<Head>) -> Result<Option<Arc<Content>>> {
        let contents = self.state.contents();
        if let Some(content) = contents.cached(head) {
            return Ok(Some(content));
        }
        if !Contents::is_large(&head.latest) {
            return Ok(contents.load(head)?);
        }
        let head = head.clone();
        self.read_disk(move |contents| Ok(contents.load(&head)?)).await
    }

    /// Runs a long read off the request threads.
    async fn read_disk<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Contents) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.state.clone();
        tokio::task::spawn_blocking(move || read(state.contents()))
            .await
            .map_err(Error::internal)?
    }

    /// Publishing the same content and attributes again makes no new version.
    pub async fn publish(&self, caller: &Caller, key: ConfigKey, draft: Draft) -> Result<Outcome> {
        caller.require(Action::Write, Resource::Config(&key))?;
        let Draft { content, attributes, expected, note } = draft;
        if content.trim_start().is_empty() {
            return Err(Error::missing("content"));
        }
        self.limits.check_config(&content)?;
        attributes.check()?;
        metrics::CONFIG_PUBLISHES.add(1);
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
        self.cluster.propose(Command::Config(ConfigCommand::Publish(publish))).await
    }

    pub async fn remove(&self, caller: &Caller, key: ConfigKey) -> Result<Outcome> {
        caller.require(Action::Write, Resource::Config(&key))?;
        self.cluster
            .propose(Command::Config(ConfigCommand::Remove { key, author: caller.author() }))
            .await
    }
}
