//! The commands that change configs and their history.

use std::sync::Arc;

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Change, Edit, Fault, Outcome, View, rows};
use crate::model::{
    Attributes, Author, ChangeKind, ConfigKey, Error, Fingerprint, Head, Md5, Result, Set, Version,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ConfigCommand {
    Publish(Publish),
    Remove {
        key: ConfigKey,
        author: Author,
    },
    /// Trims the history of these configs, and forgets those of them that were deleted before the cut-off.
    Prune {
        keys: Vec<ConfigKey>,
        keep_versions: u64,
        deleted_before_ms: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publish {
    pub key: ConfigKey,
    pub content: String,
    pub fingerprint: Fingerprint,
    pub attributes: Arc<Attributes>,
    /// Refuse if the config exists with another MD5.
    pub expected: Option<Md5>,
    pub author: Author,
    pub note: Box<str>,
    pub keep_versions: u64,
}

impl ConfigCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        match self {
            Self::Publish(publish) => publish.apply(edit),
            Self::Remove { key, author } => Ok(remove(edit, key, author)),
            Self::Prune { keys, keep_versions, deleted_before_ms } => {
                keys.into_iter().for_each(|key| prune(edit, key, keep_versions, deleted_before_ms));
                Ok(Outcome::Changed)
            }
        }
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Publish(publish) => publish.content.len() + publish.attributes.schema.len(),
            Self::Remove { .. } => 0,
            Self::Prune { keys, .. } => keys.iter().map(|key| key.as_bytes().len()).sum(),
        }
    }
}

impl Publish {
    fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        let Self {
            key,
            content,
            fingerprint,
            mut attributes,
            expected,
            author,
            note,
            keep_versions,
        } = self;
        let previous = edit.view.history_head(&key).cloned();
        let live = previous.as_deref().filter(|head| !head.is_deleted());
        if let Some(live) = live {
            if expected.is_some_and(|md5| md5 != live.md5()) {
                return Err(Error::Stale);
            }
            if live.latest.attributes == attributes {
                if live.latest.fingerprint == fingerprint {
                    return Ok(Outcome::Unchanged);
                }
                attributes = live.latest.attributes.clone();
            }
        }
        if live.is_none_or(|live| live.latest.fingerprint != fingerprint) {
            edit.changed(Change::Config(key.clone()));
        }

        let (revision, time_ms) = (edit.next_revision(), edit.view.time_ms);
        let large = content.len() > rows::SMALL_CONTENT_BYTES;
        let mut head = Head {
            id: previous.as_ref().map_or(revision, |head| head.id),
            created_ms: live.map_or(time_ms, |head| head.created_ms),
            creator: live.map_or(&author, |head| &head.creator).clone(),
            oldest: previous.as_ref().map_or(0, |head| head.oldest),
            had_large_content: large
                || previous.as_ref().is_some_and(|head| head.had_large_content),
            latest: Version {
                revision,
                number: previous.as_ref().map_or(0, |head| head.latest.number + 1),
                change: if live.is_some() { ChangeKind::Updated } else { ChangeKind::Created },
                time_ms,
                author,
                note,
                fingerprint,
                attributes,
            },
        };
        if large {
            edit.put(rows::large_content(head.id, head.latest.number), &content);
        }
        edit.put(
            rows::version(head.id, head.latest.number),
            &(&head.latest, (!large).then_some(&content)),
        );
        trim(edit, &mut head, keep_versions);
        save(edit, key, head);
        Ok(Outcome::Changed)
    }
}

fn remove(edit: &mut Edit, key: ConfigKey, author: Author) -> Outcome {
    let Some(mut head) = edit.view.configs.get(&key).map(|head| Head::clone(head)) else {
        return Outcome::Unchanged;
    };
    head.latest = Version {
        revision: edit.next_revision(),
        number: head.latest.number + 1,
        change: ChangeKind::Deleted,
        time_ms: edit.view.time_ms,
        author,
        note: Box::default(),
        ..head.latest
    };
    edit.put(rows::version(head.id, head.latest.number), &(&head.latest, None::<&str>));
    edit.changed(Change::Config(key.clone()));
    save(edit, key, head);
    Outcome::Changed
}

fn prune(edit: &mut Edit, key: ConfigKey, keep_versions: u64, deleted_before_ms: u64) {
    let Some(mut head) = edit.view.history_head(&key).map(|head| Head::clone(head)) else { return };
    if head.is_deleted() && head.latest.time_ms < deleted_before_ms {
        head.kept_numbers().for_each(|number| delete_version(edit, &head, number));
        edit.delete(rows::head(&key));
        edit.view.deleted_configs.remove(&key);
    } else {
        trim(edit, &mut head, keep_versions);
        save(edit, key, head);
    }
}

fn trim(edit: &mut Edit, head: &mut Head, keep_versions: u64) {
    for _ in 0..head.versions_beyond(keep_versions) {
        delete_version(edit, head, head.oldest);
        head.oldest += 1;
    }
}

fn delete_version(edit: &mut Edit, head: &Head, number: u64) {
    edit.delete(rows::version(head.id, number));
    if head.had_large_content {
        edit.delete(rows::large_content(head.id, number));
    }
}

fn save(edit: &mut Edit, key: ConfigKey, head: Head) {
    edit.put(rows::head(&key), &(&key, &head));
    index(&mut edit.view, key, head);
}

fn index(view: &mut View, key: ConfigKey, head: Head) {
    let namespace = key.namespace();
    if head.is_deleted() {
        if view.configs.remove(&key).is_some() {
            view.config_counts = view
                .config_counts
                .alter(|count| count.map(|n| n - 1).filter(|&n| n > 0), namespace);
        }
        view.deleted_configs.insert(key, Arc::new(head));
    } else if view.configs.insert(key.clone(), Arc::new(head)).is_none() {
        view.deleted_configs.remove(&key);
        *view.config_counts.entry(namespace).or_default() += 1;
    }
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    // Most configs have the same few attributes, so they share them.
    let mut seen = Set::<Arc<Attributes>>::default();
    rows::each(tables, rows::HEADS, |(key, mut head): (ConfigKey, Head)| {
        match seen.get(&head.latest.attributes) {
            Some(same) => head.latest.attributes = same.clone(),
            None => _ = seen.insert(head.latest.attributes.clone()),
        }
        index(view, key, head);
    })
}
