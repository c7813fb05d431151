//! Export, import and clone.

use bytes::Bytes;
use futures_util::future::join_all;

use super::archive::{self, BOUNDS, Item, Layout, Refused};
use super::search::bytes_of;
use super::syntax::{self, SyntaxError};
use super::{Configs, Draft, Found, Query};
use crate::access::{Action, Caller, Resource};
use crate::model::{
    Attributes, ConfigKey, Error, Expected, Fingerprint, Namespace, Paging, Result, Set, Subject,
};
use crate::state::Outcome;

/// Bounds on the writes in flight, which leave room for clients' own.
const BATCH_WRITES: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

pub enum Selection {
    Ids(Vec<u64>),
    Matching(Namespace, Query),
}

/// What to do with a config that exists already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Stop there. What came before it stays written.
    Abort,
    Skip,
    Overwrite,
}

/// Where configs are copied to, and how.
#[derive(Clone, Debug)]
pub struct Destination {
    pub namespace: Namespace,
    pub policy: Policy,
    /// Report what would happen, and write nothing.
    pub preview: bool,
}

/// A config to clone. A blank name keeps that of the source.
pub struct Original {
    pub id: u64,
    pub group: String,
    pub data_id: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Created,
    Overwritten,
    /// To be overwritten with what it holds already.
    Unchanged,
    Skipped,
    Failed(Error),
}

#[derive(Debug, Default)]
pub struct Report {
    pub configs: Vec<(ConfigKey, Fate)>,
    pub refused: Vec<Refused>,
}

impl Configs {
    /// A ZIP archive of the main versions.
    pub async fn export(
        &self,
        caller: &Caller,
        selection: Selection,
        layout: Layout,
    ) -> Result<Vec<u8>> {
        let mut all = match selection {
            Selection::Matching(namespace, query) => {
                self.search(caller, &namespace, query, Paging::ALL).await?.items
            }
            Selection::Ids(ids) => {
                let found = self.with_ids(caller, Action::Read, &ids).await?;
                if let Some(id) = ids.iter().find(|id| !found.contains_key(id)) {
                    return Err(Error::NotFound(Subject::Config, id.to_string()));
                }
                found.into_values().collect()
            }
        };
        all.sort_by(|a, b| a.key.cmp(&b.key));
        if all.first().map(|found| found.key.namespace())
            != all.last().map(|found| found.key.namespace())
        {
            return Err(Error::invalid("ids", "name configs of more than one namespace"));
        }
        check_bounds(all.len(), bytes_of(&all))?;
        let turn = self.long_job().await?;
        self.off_thread(move |state| {
            let _turn = turn;
            archive::pack(layout, all.into_iter().filter_map(|found| found.read(state).transpose()))
        })
        .await
    }

    pub async fn import(&self, caller: &Caller, file: Bytes, to: Destination) -> Result<Report> {
        let (turn, namespace) = (self.long_job().await?, to.namespace.clone());
        let unpack = move |_: &_| Ok((archive::unpack(&file, &namespace, BOUNDS)?, turn));
        let ((items, refused), _turn) = self.off_thread(unpack).await?;
        Ok(Report { configs: self.take_in(caller, items, &to, "imported").await?, refused })
    }

    /// The configs in an archive that are not well-formed for their type. `import` takes them all the same.
    pub async fn broken_in(
        &self,
        file: Bytes,
        namespace: Namespace,
    ) -> Result<Vec<(ConfigKey, SyntaxError)>> {
        let turn = self.long_job().await?;
        self.off_thread(move |_| {
            let (_turn, (items, _)) = (turn, archive::unpack(&file, &namespace, BOUNDS)?);
            let broken = |item: Item| {
                Some((item.key, syntax::check(item.attributes.kind, &item.content).err()?))
            };
            Ok(items.into_iter().filter_map(broken).collect())
        })
        .await
    }

    pub async fn clone_to(
        &self,
        caller: &Caller,
        originals: Vec<Original>,
        to: Destination,
    ) -> Result<Report> {
        let ids: Vec<u64> = originals.iter().map(|original| original.id).collect();
        let sources = self.with_ids(caller, Action::Read, &ids).await?;
        check_bounds(ids.len(), bytes_of(ids.iter().filter_map(|id| sources.get(id))))?;
        let (turn, namespace) = (self.long_job().await?, to.namespace.clone());
        let read = self.off_thread(move |state| {
            let (mut items, mut refused, mut seen) = (Vec::new(), Vec::new(), Set::default());
            for Original { id, group, data_id } in originals {
                let source = sources.get(&id).map(|found| found.clone().read(state)).transpose()?;
                let Some((Found { key, head }, content)) = source.flatten() else {
                    refused.push(Refused {
                        name: id.to_string(),
                        reason: "no config has this id".to_owned(),
                    });
                    continue;
                };
                let group = if group.is_empty() { key.group() } else { &group };
                let data_id = if data_id.is_empty() { key.name() } else { &data_id };
                let key = ConfigKey::new(namespace.as_str(), group, data_id)?;
                if !seen.insert(key.clone()) {
                    return Err(Error::invalid("configs", format_args!("name {key} twice")));
                }
                let attributes = Attributes::clone(&head.latest.attributes);
                items.push(Item { key, content, attributes, is_described: true });
            }
            Ok((items, refused, turn))
        });
        let (items, refused, _turn) = read.await?;
        Ok(Report { configs: self.take_in(caller, items, &to, "cloned").await?, refused })
    }

    async fn take_in(
        &self,
        caller: &Caller,
        items: Vec<Item>,
        to: &Destination,
        note: &str,
    ) -> Result<Vec<(ConfigKey, Fate)>> {
        items
            .iter()
            .try_for_each(|item| caller.require(Action::Write, Resource::Config(&item.key)))?;
        let (mut fates, mut aborted) = (Vec::new(), false);
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < BATCH_WRITES
                && bytes < BATCH_BYTES
                && let Some(item) = items.next()
            {
                bytes += item.content.len();
                let key = item.key.clone();
                let plan =
                    if aborted { Ok(None) } else { self.plan(caller, item, to.policy, note) };
                aborted |= matches!(plan, Err(Error::Exists(..)));
                batch.push(async move {
                    let fate = self.carry_out(caller, &key, plan, to).await;
                    (key, fate.unwrap_or_else(Fate::Failed))
                });
            }
            fates.extend(join_all(batch).await);
            // Waiting in vain for every further batch would keep the report from the caller.
            aborted |= matches!(fates.last(), Some((_, Fate::Failed(Error::Unavailable(_)))));
            tokio::task::yield_now().await;
        }
        Ok(fates)
    }

    /// What to write and what that is expected to do, or `None` to skip the item.
    fn plan(
        &self,
        caller: &Caller,
        item: Item,
        policy: Policy,
        note: &str,
    ) -> Result<Option<(Draft, Fate)>> {
        let Item { key, content, attributes, is_described } = item;
        let mut draft = Draft { content, attributes, note: note.into(), ..Draft::default() };
        self.check(caller, &key, &draft)?;
        let Some(head) = self.state.view().configs.get(&key).cloned() else {
            if policy != Policy::Overwrite {
                draft.expected = Expected::Absent;
            }
            return Ok(Some((draft, Fate::Created)));
        };
        match policy {
            Policy::Abort => return Err(Error::Exists(Subject::Config, key.to_string())),
            Policy::Skip => return Ok(None),
            Policy::Overwrite => {}
        }
        let present = &head.latest;
        if !is_described {
            let app = Some(draft.attributes.app).filter(|app| !app.is_empty());
            let app = app.unwrap_or_else(|| present.attributes.app.clone());
            draft.attributes = Attributes { app, ..Attributes::clone(&present.attributes) };
        }
        // A preview must not tell one who may only write whether a guess at the content is right.
        let is_same = draft.attributes == *present.attributes
            && caller.may(Action::Read, Resource::Config(&key))
            && Fingerprint::of(&draft.content) == present.fingerprint;
        Ok(Some((draft, if is_same { Fate::Unchanged } else { Fate::Overwritten })))
    }

    async fn carry_out(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        plan: Result<Option<(Draft, Fate)>>,
        to: &Destination,
    ) -> Result<Fate> {
        let Some((draft, fate)) = plan? else { return Ok(Fate::Skipped) };
        if to.preview {
            return Ok(fate);
        }
        // The view that the plan was made on may have been behind.
        match (self.publish(caller, key.clone(), draft).await, fate) {
            (Err(Error::Exists(..)), _) if to.policy == Policy::Skip => Ok(Fate::Skipped),
            (Ok(Outcome::Changed), Fate::Unchanged) => Ok(Fate::Overwritten),
            (written, fate) => written.map(|_| fate),
        }
    }
}

fn check_bounds(count: usize, bytes: u64) -> Result<()> {
    if count >= BOUNDS.entries || bytes > BOUNDS.bytes {
        let (entries, bytes) = (BOUNDS.entries, BOUNDS.bytes);
        let reason =
            format_args!("pass the limit of {entries} entries or {bytes} bytes; choose fewer");
        return Err(Error::invalid("configs", reason));
    }
    Ok(())
}
