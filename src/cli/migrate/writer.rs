//! Sends what was read to the server in batches, and reports what became of it.

use std::collections::BTreeMap;

use anyhow::Result;
use prost::Message;
use tonic::Code;

use super::Migrate;
use super::report::{Report, Verdict};
use crate::admin::migrate::MOST_ITEMS;
use crate::admin::migrate::source::{Earlier, Haul};
use crate::cli::client::{self, Connection, refused};
use crate::model::Md5;
use crate::wire::typed::adopt_response::Fate;
use crate::wire::typed::item::Body;
use crate::wire::typed::item_name::Kind;
use crate::wire::typed::migrations_client::MigrationsClient;
use crate::wire::typed::{AdoptRequest, Item, RecallRequest};

/// The server takes a request of this size whatever its settings. A larger item goes alone.
const BATCH_BYTES: usize = 1 << 20;

pub struct Writer {
    client: MigrationsClient<Connection>,
    /// The items that wait, with what every request repeats.
    batch: AdoptRequest,
    bytes: usize,
    prune: bool,
    is_removing: bool,
    /// All that the source has, with the MD5 of each config.
    seen: BTreeMap<(Kind, Vec<String>), Option<Md5>>,
    pub report: Report,
}

impl Writer {
    pub fn new(connection: Connection, command: &Migrate, report: Report) -> Self {
        let Migrate { dry_run, overwrite, prune, .. } = *command;
        let source = command.from.to_string();
        Self {
            client: MigrationsClient::new(connection),
            batch: AdoptRequest { source, items: Vec::new(), dry_run, overwrite },
            bytes: 0,
            prune,
            is_removing: false,
            seen: BTreeMap::new(),
            report,
        }
    }

    pub async fn recall(&mut self) -> Result<Earlier> {
        let request = RecallRequest { source: self.batch.source.clone() };
        let mut earlier = Earlier::default();
        for part in client::all(self.client.recall(request).await).await? {
            earlier.most_versions = part.most_versions as usize;
            earlier.most_bytes = part.most_bytes as usize;
            for copied in part.copied {
                let name = copied.name.unwrap_or_default();
                earlier.cursors.insert((name.kind(), name.path), copied.cursor);
            }
        }
        Ok(earlier)
    }

    pub fn has_seen(&self, kind: Kind, path: &[String]) -> bool {
        self.seen.contains_key(&(kind, path.to_vec()))
    }

    pub fn md5_read(&self, path: &[String]) -> Option<Md5> {
        *self.seen.get(&(Kind::Config, path.to_vec()))?
    }

    pub async fn take(&mut self, haul: Haul) -> Result<()> {
        for item in haul.items {
            let name = item.name.clone().unwrap_or_default();
            let md5 = match &item.body {
                Some(Body::Config(config)) => {
                    config.versions.last().and_then(|past| past.content.as_deref()).map(Md5::of)
                }
                _ => None,
            };
            if self.seen.insert((name.kind(), name.path.clone()), md5).is_none() {
                self.push(item).await?;
            } else if name.kind() == Kind::Instance {
                let reason = "it is in several clusters, and here an address can be in only one";
                self.report.add(&name, Verdict::Failed, reason.to_owned());
            }
        }
        for (name, remark) in haul.remarks {
            self.seen.entry((name.kind(), name.path.clone())).or_default();
            self.report.add(&name, Verdict::Note, remark);
        }
        Ok(())
    }

    /// For what the source no longer has. Without `--prune` the server only says what it would do.
    pub async fn remove(&mut self, item: Item) -> Result<()> {
        if !self.is_removing {
            self.flush().await?;
            self.is_removing = true;
            self.batch.dry_run |= !self.prune;
        }
        self.push(item).await
    }

    async fn push(&mut self, item: Item) -> Result<()> {
        // With room for the item's tag and length.
        let bytes = item.encoded_len() + 8;
        if self.batch.items.len() == MOST_ITEMS || self.bytes + bytes > BATCH_BYTES {
            self.flush().await?;
        }
        self.bytes += bytes;
        self.batch.items.push(item);
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        let mut items = std::mem::take(&mut self.batch.items);
        self.bytes = 0;
        if items.is_empty() {
            return Ok(());
        }
        if !self.is_removing {
            items.sort_by_key(|item| item.name.as_ref().map(|name| name.kind));
        }
        let names: Vec<_> =
            items.iter().map(|item| item.name.clone().unwrap_or_default()).collect();
        let outcomes = match self.client.adopt(AdoptRequest { items, ..self.batch.clone() }).await {
            Ok(reply) => reply.into_inner().outcomes,
            Err(status) if status.code() == Code::OutOfRange && names.len() == 1 => {
                let reason = "it is far larger than max_config_size allows";
                self.report.add(&names[0], Verdict::Failed, reason.to_owned());
                return Ok(());
            }
            Err(status) => return Err(refused(status)),
        };
        for (name, outcome) in names.iter().zip(outcomes) {
            let (verdict, reason) = match outcome.fate() {
                Fate::Added => (Verdict::Added, ""),
                Fate::Updated => (Verdict::Updated, ""),
                Fate::Removed if self.prune => (Verdict::Removed, ""),
                Fate::Removed => (Verdict::Kept, "the source no longer has it; --prune deletes it"),
                Fate::Same if self.is_removing => continue,
                Fate::Same => (Verdict::Same, ""),
                Fate::Kept => {
                    (Verdict::Kept, "it was changed or deleted in Nacre; --overwrite undoes that")
                }
                Fate::Conflict if self.is_removing => {
                    (Verdict::Kept, "the source no longer has it, but it was changed in Nacre")
                }
                Fate::Conflict => {
                    (Verdict::Conflict, "Nacre has its own version; --overwrite replaces it")
                }
                Fate::Refused | Fate::Unspecified => (Verdict::Failed, &*outcome.reason),
            };
            self.report.add(name, verdict, reason.to_owned());
        }
        Ok(())
    }
}
