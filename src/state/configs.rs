//! The commands that change configs and their history.

use std::sync::Arc;

use nacre_storage::Frozen;
use serde::{Deserialize, Serialize};

use super::{Change, Command, Edit, Fault, Outcome, View, audit, grays, rows};
use crate::model::{
    Attributes, Author, ChangeKind, ConfigKey, Expected, Fingerprint, Head, Result, Set, Target,
    Version,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ConfigCommand {
    Publish(Publish),
    /// Stops its gray versions too.
    Remove {
        key: ConfigKey,
        expected: Expected,
        author: Author,
    },
    /// Trims the history of these configs, and forgets those of them that were deleted before the cut-off.
    Prune {
        keys: Vec<ConfigKey>,
        keep_versions: u64,
        deleted_before_ms: u64,
    },
    /// All or none. Each is checked against the state before the first, so no two may write the same version.
    All(Vec<ConfigCommand>),
    PublishGray(Box<(Publish, Target)>),
    StopGray {
        key: ConfigKey,
        name: String,
        expected: Expected,
        author: Author,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publish {
    pub key: ConfigKey,
    pub content: String,
    pub fingerprint: Fingerprint,
    pub attributes: Arc<Attributes>,
    pub expected: Expected,
    pub author: Author,
    pub note: Box<str>,
    pub keep_versions: u64,
}

impl ConfigCommand {
    pub(super) fn apply(self, edit: &mut Edit) -> Result<Outcome> {
        self.admit(&edit.view)?;
        self.perform(edit)
    }

    fn admit(&self, view: &View) -> Result<()> {
        match self {
            Self::Publish(Publish { expected: Expected::Anything, .. }) | Self::Prune { .. } => {
                Ok(())
            }
            Self::Publish(Publish { key, expected, .. }) | Self::Remove { key, expected, .. } => {
                expected.check(key, view.configs.get(key).map(|head| &**head))
            }
            Self::All(commands) => commands.iter().try_for_each(|command| command.admit(view)),
            Self::PublishGray(gray) => grays::admit(view, &gray.0, &gray.1),
            Self::StopGray { key, name, expected, .. } => {
                expected.check(key, view.gray_named(key, name).map(|gray| &*gray.head))
            }
        }
    }

    fn perform(self, edit: &mut Edit) -> Result<Outcome> {
        let now_ms = edit.view.time_ms;
        Ok(match self {
            Self::Publish(publish) => publish.perform(edit, now_ms),
            Self::Remove { key, author, .. } => {
                any_change([grays::stop(edit, &key, |_| true), remove(edit, key, author, now_ms)])
            }
            Self::Prune { keys, keep_versions, deleted_before_ms } => {
                keys.into_iter().for_each(|key| prune(edit, key, keep_versions, deleted_before_ms));
                Outcome::Changed
            }
            Self::All(commands) => {
                let outcomes =
                    commands.into_iter().map(|it| audit::apply(Command::Config(it), edit));
                any_change(outcomes.collect::<Result<Vec<_>>>()?)
            }
            Self::PublishGray(gray) => grays::publish(edit, gray.0, gray.1),
            Self::StopGray { key, name, .. } => {
                grays::stop(edit, &key, |gray| gray.target.name() == name)
            }
        })
    }

    pub fn content_bytes(&self) -> usize {
        match self {
            Self::Publish(publish) => publish.bytes(),
            Self::PublishGray(gray) => gray.0.bytes(),
            Self::All(commands) => commands.iter().map(Self::content_bytes).sum(),
            Self::Remove { .. } | Self::Prune { .. } | Self::StopGray { .. } => 0,
        }
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Prune { keys, .. } => keys.iter().map(|key| key.as_bytes().len()).sum(),
            Self::All(commands) => {
                self.content_bytes() + commands.len() * super::command::FIXED_WEIGHT
            }
            _ => self.content_bytes(),
        }
    }
}

pub(super) fn any_change(outcomes: impl AsRef<[Outcome]>) -> Outcome {
    if outcomes.as_ref().contains(&Outcome::Changed) {
        Outcome::Changed
    } else {
        Outcome::Unchanged
    }
}

impl Publish {
    pub(super) fn bytes(&self) -> usize {
        self.content.len() + self.attributes.schema.len()
    }

    pub(super) fn repeats(&self, head: &Head) -> bool {
        head.latest.fingerprint == self.fingerprint && head.latest.attributes == self.attributes
    }

    pub(super) fn perform(self, edit: &mut Edit, time_ms: u64) -> Outcome {
        let (key, keep_versions) = (self.key.clone(), self.keep_versions);
        let previous = edit.view.history_head(&key).cloned();
        let live = previous.as_deref().filter(|head| !head.is_deleted());
        if live.is_some_and(|live| self.repeats(live)) {
            return Outcome::Unchanged;
        }
        if live.is_none_or(|live| live.latest.fingerprint != self.fingerprint) {
            edit.changed(Change::Config(key.clone()));
        }
        let mut head = put_version(edit, self, previous.as_deref(), time_ms);
        trim(edit, &mut head, keep_versions);
        save(edit, key, head);
        Outcome::Changed
    }
}

/// Writes the version that follows `previous`, and gives the head that goes with it.
pub(super) fn put_version(
    edit: &mut Edit,
    publish: Publish,
    previous: Option<&Head>,
    time_ms: u64,
) -> Head {
    let Publish { content, fingerprint, attributes, author, note, .. } = publish;
    let live = previous.filter(|head| !head.is_deleted());
    let shared = live.map(|head| &head.latest.attributes).filter(|same| **same == attributes);
    let revision = edit.next_revision();
    let large = content.len() > rows::SMALL_CONTENT_BYTES;
    let head = Head {
        id: previous.map_or(revision, |head| head.id),
        created_ms: live.map_or(time_ms, |head| head.created_ms),
        creator: live.map_or(&author, |head| &head.creator).clone(),
        oldest: previous.map_or(0, |head| head.oldest),
        had_large_content: large || previous.is_some_and(|head| head.had_large_content),
        latest: Version {
            revision,
            number: previous.map_or(0, |head| head.latest.number + 1),
            change: if live.is_some() { ChangeKind::Updated } else { ChangeKind::Created },
            time_ms,
            author,
            note,
            fingerprint,
            attributes: shared.cloned().unwrap_or(attributes),
        },
    };
    if large {
        edit.put(rows::large_content(head.id, head.latest.number), &content);
    }
    edit.put(
        rows::version(head.id, head.latest.number),
        &(&head.latest, (!large).then_some(&content)),
    );
    head
}

pub(super) fn remove(edit: &mut Edit, key: ConfigKey, author: Author, time_ms: u64) -> Outcome {
    let Some(mut head) = edit.view.configs.get(&key).map(|head| Head::clone(head)) else {
        return Outcome::Unchanged;
    };
    head.latest = Version {
        revision: edit.next_revision(),
        number: head.latest.number + 1,
        change: ChangeKind::Deleted,
        time_ms,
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

pub(super) fn delete_version(edit: &mut Edit, head: &Head, number: u64) {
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
