//! Starts and stops gray versions. Their contents are stored like those of any version.

use std::sync::Arc;

use nacre_storage::Frozen;

use super::configs::{delete_version, put_version};
use super::{Change, Edit, Fault, Outcome, Publish, View, rows};
use crate::model::{Audience, ConfigKey, Error, Gray, Head, Result, Target};

const MOST_GRAYS: usize = 10;

impl View {
    /// In order of precedence.
    pub fn grays_of(&self, key: &ConfigKey) -> &[Arc<Gray>] {
        self.grays.get(key).map_or(&[], |grays| grays)
    }

    pub fn gray_named(&self, key: &ConfigKey, name: &str) -> Option<&Arc<Gray>> {
        self.grays_of(key).iter().find(|gray| gray.target.name() == name)
    }

    /// The version that a client is served, and the gray release that it belongs to. `audience` is called only if
    /// the config has a gray version.
    pub fn served(
        &self,
        key: &ConfigKey,
        audience: impl FnOnce() -> Audience,
    ) -> Option<(&Arc<Head>, Option<&Arc<Gray>>)> {
        if let Some(grays) = self.grays.get(key) {
            let audience = audience();
            if let Some(gray) = grays.iter().find(|gray| gray.target.includes(&audience)) {
                return Some((&gray.head, Some(gray)));
            }
        }
        self.configs.get(key).map(|head| (head, None))
    }
}

pub(super) fn admit(view: &View, publish: &Publish, target: &Target) -> Result<()> {
    let replaced = view.gray_named(&publish.key, &target.name());
    if replaced.is_none() && view.grays_of(&publish.key).len() >= MOST_GRAYS {
        let reason = format_args!("has the limit of {MOST_GRAYS} gray versions already");
        return Err(Error::invalid("dataId", reason));
    }
    publish.expected.check(&publish.key, replaced.map(|gray| &*gray.head))
}

pub(super) fn publish(edit: &mut Edit, publish: Publish, target: Target) -> Outcome {
    let (key, name) = (publish.key.clone(), target.name());
    let replaced = edit.view.gray_named(&key, &name);
    if replaced.is_some_and(|gray| gray.target == target && publish.repeats(&gray.head)) {
        return Outcome::Unchanged;
    }
    stop(edit, &key, |gray| gray.target.name() == name);
    let head = Arc::new(put_version(edit, publish, None, edit.view.time_ms));
    let mut grays = edit.view.grays_of(&key).to_vec();
    grays.push(Arc::new(Gray { target, head }));
    grays.sort_by(|a, b| a.target.cmp(&b.target));
    save(edit, &key, grays)
}

pub(super) fn stop(edit: &mut Edit, key: &ConfigKey, which: impl Fn(&Gray) -> bool) -> Outcome {
    let (stopped, kept): (Vec<_>, _) =
        edit.view.grays_of(key).iter().cloned().partition(|gray| which(gray));
    if stopped.is_empty() {
        return Outcome::Unchanged;
    }
    stopped.iter().for_each(|gray| delete_version(edit, &gray.head, gray.head.latest.number));
    save(edit, key, kept)
}

fn save(edit: &mut Edit, key: &ConfigKey, grays: Vec<Arc<Gray>>) -> Outcome {
    if grays.is_empty() {
        edit.delete(rows::grays(key));
        edit.view.grays.remove(key);
    } else {
        edit.put(rows::grays(key), &(key, &grays));
        edit.view.grays.insert(key.clone(), grays.into());
    }
    edit.changed(Change::Gray(key.clone()));
    Outcome::Changed
}

pub(super) fn load(tables: &Frozen, view: &mut View) -> Result<(), Fault> {
    rows::each(tables, rows::GRAYS, |(key, grays)| _ = view.grays.insert(key, grays))
}
