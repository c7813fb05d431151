//! Finding configs. Every scan runs off the request threads, and reads past the cache so as not to flush it.

use std::sync::Arc;
use std::time::Duration;

use super::Configs;
use crate::access::{Action, Caller, Resource, denied};
use crate::model::{
    ConfigKey, ConfigType, Error, Head, Map, Namespace, Page, Paging, Pattern, Result,
};
use crate::state::State;

/// The most content that one page may carry.
const PAGE_BYTES: u64 = 64 << 20;

/// An empty field asks for nothing.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub data_id: Pattern,
    pub group: Pattern,
    pub app: Pattern,
    /// Any of them.
    pub tags: Vec<String>,
    /// Any of them.
    pub kinds: Vec<ConfigType>,
    pub content: Pattern,
    /// Looks among the deleted configs whose history is still kept, instead of the present ones.
    pub deleted: bool,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub key: ConfigKey,
    pub head: Arc<Head>,
}

impl Query {
    fn asks_for_all(&self) -> bool {
        let Self { data_id, group, app, tags, kinds, content, deleted } = self;
        [data_id, group, app, content].into_iter().all(Pattern::matches_anything)
            && tags.is_empty()
            && kinds.is_empty()
            && !deleted
    }

    fn admits(&self, key: &ConfigKey, head: &Head) -> bool {
        let attributes = &head.latest.attributes;
        (self.data_id.matches_anything() || self.data_id.matches(key.name()))
            && (self.group.matches_anything() || self.group.matches(key.group()))
            && (self.app.matches_anything() || self.app.matches(&attributes.app))
            && (self.kinds.is_empty() || self.kinds.contains(&attributes.kind))
            && (self.tags.is_empty()
                || attributes.tags().any(|tag| self.tags.iter().any(|wanted| wanted == tag)))
    }
}

impl Configs {
    /// Those that the caller may read, in order of group and data id.
    pub async fn search(
        &self,
        caller: &Caller,
        namespace: &Namespace,
        query: Query,
        paging: Paging,
    ) -> Result<Page<Found>> {
        let turn = match query.content.matches_anything() {
            true => None,
            false => Some(self.long_job().await?),
        };
        let (caller, range) =
            (caller.clone(), ConfigKey::within(namespace, query.group.as_exact()));
        let sees_all = query.asks_for_all() && caller.may(Action::Read, Resource::Server);
        let namespace = namespace.clone();
        self.off_thread(move |state| {
            let view = state.view().clone();
            let found = |(key, head): (&ConfigKey, &Arc<Head>)| Found {
                key: key.clone(),
                head: head.clone(),
            };
            if sees_all {
                let total = view.config_counts.get(&namespace).copied().unwrap_or(0);
                return Ok(paging.cut_counted(view.configs.range(range), total).map(found));
            }
            let heads = if query.deleted { &view.deleted_configs } else { &view.configs };
            let admitted = heads.range(range).filter(|(key, head)| {
                query.admits(key, head) && caller.may(Action::Read, Resource::Config(key))
            });
            if turn.is_none() {
                return Ok(paging.cut(admitted).map(found));
            }
            let admitted: Vec<_> = admitted.collect();
            let heads = admitted.iter().map(|(_, head)| &***head);
            let verdicts =
                state.contents().sift(heads, |text| query.content.matches_bytes(text))?;
            let mut matching = Vec::new();
            for (candidate, verdict) in admitted.into_iter().zip(verdicts) {
                let matches = match verdict {
                    Some(matches) => matches,
                    // Pruned since the view was taken.
                    None => (found(candidate).read(state)?)
                        .is_some_and(|(_, text)| query.content.matches(&text)),
                };
                matching.extend(matches.then_some(candidate));
            }
            drop(turn);
            Ok(paging.cut(matching).map(found))
        })
        .await
    }

    /// A search that brings the contents too.
    pub async fn search_contents(
        &self,
        caller: &Caller,
        namespace: &Namespace,
        query: Query,
        paging: Paging,
    ) -> Result<Page<(Found, String)>> {
        let Page { items, total } = self.search(caller, namespace, query, paging).await?;
        if items.len() > 1 && bytes_of(&items) > PAGE_BYTES {
            let reason =
                format_args!("asks for more than the limit of {PAGE_BYTES} bytes of content");
            return Err(Error::invalid("pageSize", reason));
        }
        self.off_thread(move |state| {
            let read = items.into_iter().filter_map(|found| found.read(state).transpose());
            Ok(Page { items: read.collect::<Result<_>>()?, total })
        })
        .await
    }

    /// The Nacos APIs name configs by id for bulk work. Unknown ids are left out.
    pub async fn with_ids(
        &self,
        caller: &Caller,
        action: Action,
        ids: &[u64],
    ) -> Result<Map<u64, Found>> {
        let ids: crate::model::Set<u64> = ids.iter().copied().collect();
        let scan = move |state: &State| {
            let view = state.view().clone();
            let heads = view.configs.iter().filter(|(_, head)| ids.contains(&head.id));
            Ok(heads
                .map(|(key, head)| (head.id, Found { key: key.clone(), head: head.clone() }))
                .collect())
        };
        let all: Map<u64, Found> = self.off_thread(scan).await?;
        // Ids are easy to count through, so the refusal must not give the name away.
        match all.iter().find(|(_, found)| !caller.may(action, Resource::Config(&found.key))) {
            Some((id, _)) => Err(denied(format_args!("no permission on the config with id {id}"))),
            None => Ok(all),
        }
    }
}

pub(super) fn bytes_of<'a>(all: impl IntoIterator<Item = &'a Found>) -> u64 {
    all.into_iter().map(|found| found.head.latest.fingerprint.bytes).sum()
}

impl Found {
    /// Its content, or that of a newer version if this one has been pruned meanwhile. `None` if it is gone. Blocks.
    pub(super) fn read(mut self, state: &State) -> Result<Option<(Self, String)>> {
        for _ in 0..100 {
            if let Some(text) = state.contents().text(&self.head, &self.head.latest)? {
                return Ok(Some((self, text)));
            }
            // The tables change a moment before the view does.
            std::thread::sleep(Duration::from_millis(1));
            let Some(head) = state.view().configs.get(&self.key).cloned() else { return Ok(None) };
            self.head = head;
        }
        Err(super::unreadable(&self.key))
    }
}
