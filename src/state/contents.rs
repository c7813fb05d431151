//! Reads contents and history from the tables, behind a bounded cache.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use nacre_storage::{Tables, codec};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use serde::de::DeserializeOwned;

use super::{Fault, rows};
use crate::model::{ChangeKind, Head, Version};

const CACHE_BYTES: u64 = 44 << 20;

/// The content of one version.
#[derive(Debug)]
pub struct Content {
    revision: u64,
    pub text: String,
    /// Room for the SDK adapter's reply, so that it is encoded once a version.
    pub sdk_reply: OnceLock<Bytes>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<u64, Arc<Content>> for ByBytes {
    fn weight(&self, _: &u64, content: &Arc<Content>) -> u64 {
        // The text, its encoded reply and the bookkeeping.
        2 * content.text.len() as u64 + 512
    }
}

/// Each read gives `None` if the version was pruned after the caller took its view.
pub struct Contents {
    tables: Tables,
    /// One version of each, so that a config that changes often leaves no old ones behind.
    by_config: Cache<u64, Arc<Content>, ByBytes>,
}

impl Contents {
    pub(super) fn new(tables: Tables) -> Self {
        // Few shards, so that the largest config fits in one.
        let options = OptionsBuilder::new()
            .shards(2)
            .estimated_items_capacity(16_384)
            .weight_capacity(CACHE_BYTES)
            .build();
        let options = options.expect("the options are constants");
        Self {
            tables,
            by_config: Cache::with_options(
                options,
                ByBytes,
                Default::default(),
                DefaultLifecycle::default(),
            ),
        }
    }

    pub fn cached(&self, head: &Head) -> Option<Arc<Content>> {
        self.by_config.get(&head.id).filter(|content| content.revision == head.latest.revision)
    }

    /// Whether reading this version could hold up a thread for long.
    pub fn is_large(version: &Version) -> bool {
        version.fingerprint.bytes > rows::SMALL_CONTENT_BYTES as u64
    }

    /// Reads the latest content into the cache. Of many callers at once, one reads and the others block.
    pub fn load(&self, head: &Head) -> Result<Option<Arc<Content>>, Fault> {
        let revision = head.latest.revision;
        let read = || {
            let text = self.text(head, &head.latest).map_err(Some)?.ok_or(None)?;
            Ok::<_, Option<Fault>>(Arc::new(Content { revision, text, sdk_reply: OnceLock::new() }))
        };
        self.by_config.remove_if(&head.id, |content| content.revision < revision);
        // A caller with an older or a newer view may have come in between.
        let loaded = (self.by_config.get_or_insert_with(&head.id, read))
            .and_then(|content| if content.revision == revision { Ok(content) } else { read() });
        loaded.map(Some).or_else(|fault| fault.map_or(Ok(None), Err))
    }

    /// The content of any version, past the cache. That of a deletion is the content that was deleted.
    pub fn text(&self, head: &Head, version: &Version) -> Result<Option<String>, Fault> {
        let number = number_of_content(version);
        if Self::is_large(version) {
            return self.row(&rows::large_content(head.id, number));
        }
        Ok(self.version_row(head, number)?.and_then(|(_, text)| text))
    }

    /// For each of `heads`, whether its latest content passes `test`. Reads past the cache, and in the order of the disk.
    pub fn sift<'a>(
        &self,
        heads: impl Iterator<Item = &'a Head>,
        test: impl Fn(&[u8]) -> bool + Sync,
    ) -> Result<Vec<Option<bool>>, Fault> {
        let wanted = heads.enumerate().map(|(place, Head { id, latest, .. })| {
            let (number, bytes) = (number_of_content(latest), latest.fingerprint.bytes as usize);
            (Self::is_large(latest), *id, number, bytes, place)
        });
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_unstable_by_key(|&(is_large, id, ..)| (is_large, id));
        let keys =
            wanted.iter().map(|&(is_large, id, number, ..)| rows::content(id, number, is_large));
        let by_row = self.tables.freeze()?.sift(&Vec::from_iter(keys), |at, value| {
            let (.., bytes, _) = wanted[at];
            test(&value[value.len().saturating_sub(bytes)..])
        })?;
        let mut verdicts = vec![None; wanted.len()];
        wanted.iter().zip(by_row).for_each(|(&(.., place), verdict)| verdicts[place] = verdict);
        Ok(verdicts)
    }

    pub fn version(&self, head: &Head, number: u64) -> Result<Option<Version>, Fault> {
        Ok(self.version_row(head, number)?.map(|(version, _)| version))
    }

    /// The kept version that has this revision.
    pub fn find(&self, head: &Head, revision: u64) -> Result<Option<Version>, Fault> {
        let mut numbers = head.oldest..head.latest.number + 1;
        while !numbers.is_empty() {
            let middle = numbers.start.midpoint(numbers.end);
            match self.version(head, middle)? {
                Some(version) if version.revision == revision => return Ok(Some(version)),
                Some(version) if version.revision > revision => numbers.end = middle,
                _ => numbers.start = middle + 1,
            }
        }
        Ok(None)
    }

    fn version_row(
        &self,
        head: &Head,
        number: u64,
    ) -> Result<Option<(Version, Option<String>)>, Fault> {
        self.row(&rows::version(head.id, number))
    }

    fn row<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>, Fault> {
        self.tables.get(key)?.map(|value| codec::decode(&value)).transpose()
    }
}

/// A deletion has none of its own.
fn number_of_content(version: &Version) -> u64 {
    version.number - u64::from(version.change == ChangeKind::Deleted)
}
