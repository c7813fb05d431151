//! A config's earlier versions, going back to one, and how long they are kept.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Configs, Draft};
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Attributes, ChangeKind, ConfigKey, Error, Expected, Head, Namespace, Page, Paging, Result,
    Subject, Version,
};
use crate::state::{ConfigCommand, Contents, Outcome};

/// Bounds the work of one log entry.
const PRUNED_A_COMMAND: usize = 256;
const MOST_RECENT_CHANGES: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// Of each config, the current one included.
    pub versions: u64,
    /// How long history outlives the deletion of its config.
    pub after_deletion: Duration,
}

/// A change as Nacos records it: a creation shows what it wrote, an update or a deletion what it replaced.
pub struct Record {
    pub change: Version,
    pub shown: Version,
}

impl Configs {
    /// Newest first.
    pub async fn history(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        paging: Paging,
    ) -> Result<Page<Version>> {
        let Some(head) = self.history_head(caller, key)? else { return Ok(paging.cut([])) };
        self.off_thread(move |state| {
            let Page { items: numbers, total } = paging.cut(head.kept_numbers().rev());
            let versions = numbers
                .into_iter()
                .filter_map(|number| state.contents().version(&head, number).transpose());
            Ok(Page { items: versions.collect::<Result<_, _>>()?, total })
        })
        .await
    }

    /// One version with its content. That of a deletion is the content that was deleted.
    pub async fn version(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        revision: u64,
    ) -> Result<(Version, String)> {
        self.at_revision(caller, key, revision, |contents, head, version| {
            Ok(contents.text(head, &version)?.map(|text| (version, text)))
        })
        .await
    }

    /// Publishes an earlier version again, with its attributes. It brings a deleted config back, and never deletes.
    pub async fn roll_back(
        &self,
        caller: &Caller,
        key: ConfigKey,
        revision: u64,
        expected: Expected,
    ) -> Result<Outcome> {
        caller.require(Action::Write, Resource::Config(&key))?;
        let (version, content) = self.version(caller, &key, revision).await?;
        let attributes = Attributes::clone(&version.attributes);
        let note = format!("rolled back to revision {revision}").into();
        self.publish(caller, key, Draft { content, attributes, expected, note, target: None }).await
    }

    /// Newest first. A change is left out once the content that it would show has been pruned.
    pub async fn records(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        paging: Paging,
    ) -> Result<Page<Record>> {
        let Some(head) = self.history_head(caller, key)? else { return Ok(paging.cut([])) };
        self.off_thread(move |state| {
            let at = |number| match state.contents().version(&head, number)? {
                Some(change) => record(state.contents(), &head, change),
                None => Ok(None),
            };
            let oldest = head.oldest + u64::from(at(head.oldest)?.is_none());
            let Page { items: numbers, total } = paging.cut((oldest..=head.latest.number).rev());
            let records = numbers.into_iter().filter_map(|number| at(number).transpose());
            Ok(Page { items: records.collect::<Result<_>>()?, total })
        })
        .await
    }

    /// One record with the content that it shows.
    pub async fn record(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        revision: u64,
    ) -> Result<(Record, String)> {
        self.at_revision(caller, key, revision, |contents, head, change| {
            let Some(record) = record(contents, head, change)? else { return Ok(None) };
            Ok(contents.text(head, &record.shown)?.map(|text| (record, text)))
        })
        .await
    }

    /// The latest changes that the caller may read, in one namespace or in all, newest first.
    pub async fn recent_changes(
        &self,
        caller: &Caller,
        namespace: Option<Namespace>,
        count: usize,
    ) -> Result<Vec<(ConfigKey, Version)>> {
        let (caller, count) = (caller.clone(), count.min(MOST_RECENT_CHANGES));
        self.off_thread(move |state| {
            let view = state.view().clone();
            let everywhere = (std::ops::Bound::Unbounded, std::ops::Bound::Unbounded);
            let range = namespace.map_or(everywhere, |only| ConfigKey::within(&only, None));
            // Holds each config's newest version that is not yet taken.
            let mut next = BTreeMap::new();
            for (key, head) in
                view.configs.range(range.clone()).chain(view.deleted_configs.range(range))
            {
                let revision = head.latest.revision;
                let is_recent = next.len() < count
                    || next.keys().next().is_some_and(|&oldest| oldest < revision);
                if is_recent && caller.may(Action::Read, Resource::Config(key)) {
                    next.insert(revision, (key, head, head.latest.clone()));
                    if next.len() > count {
                        next.pop_first();
                    }
                }
            }
            let mut changes = Vec::new();
            while changes.len() < count
                && let Some((_, (key, head, version))) = next.pop_last()
            {
                if let Some(before) = preceding(state.contents(), head, &version)? {
                    next.insert(before.revision, (key, head, before));
                }
                changes.push((key.clone(), version));
            }
            Ok(changes)
        })
        .await
    }

    /// Of a config that exists, or that was deleted and still has its history.
    pub fn history_head(&self, caller: &Caller, key: &ConfigKey) -> Result<Option<Arc<Head>>> {
        caller.require(Action::Read, Resource::Config(key))?;
        Ok(self.state.view().history_head(key).cloned())
    }

    async fn at_revision<T: Send + 'static>(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        revision: u64,
        read: fn(&Contents, &Head, Version) -> Result<Option<T>>,
    ) -> Result<T> {
        let unknown = || Error::NotFound(Subject::Version, format!("{revision} of {key}"));
        let head = self.history_head(caller, key)?.ok_or_else(unknown)?;
        let found = self.off_thread(move |state| match state.contents().find(&head, revision)? {
            Some(version) => read(state.contents(), &head, version),
            None => Ok(None),
        });
        found.await?.ok_or_else(unknown)
    }

    /// On the leader, forgets configs deleted long ago, and trims history after the setting was lowered.
    pub async fn prune_history(&self) -> Result<()> {
        if !self.cluster.is_leader() {
            return Ok(());
        }
        let Retention { versions: keep_versions, after_deletion } = self.retention;
        let deleted_before_ms =
            self.cluster.clock().now_ms().saturating_sub(after_deletion.as_millis() as u64);
        let is_due = |head: &Head| {
            head.versions_beyond(keep_versions) > 0
                || (head.is_deleted() && head.latest.time_ms < deleted_before_ms)
        };
        let due: Vec<ConfigKey> = {
            let view = self.state.view();
            let heads = view.configs.iter().chain(&view.deleted_configs);
            heads.filter(|(_, head)| is_due(head)).map(|(key, _)| key.clone()).collect()
        };
        for keys in due.chunks(PRUNED_A_COMMAND) {
            let prune =
                ConfigCommand::Prune { keys: keys.to_vec(), keep_versions, deleted_before_ms };
            self.propose(prune).await?;
        }
        Ok(())
    }
}

fn preceding(contents: &Contents, head: &Head, version: &Version) -> Result<Option<Version>> {
    if version.number <= head.oldest {
        return Ok(None);
    }
    Ok(contents.version(head, version.number - 1)?)
}

fn record(contents: &Contents, head: &Head, change: Version) -> Result<Option<Record>> {
    let shown = match change.change {
        ChangeKind::Created => Some(change.clone()),
        ChangeKind::Updated | ChangeKind::Deleted => preceding(contents, head, &change)?,
    };
    Ok(shown.map(|shown| Record { change, shown }))
}
