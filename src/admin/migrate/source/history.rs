//! Turns a source's records of changes into versions.
//!
//! In Nacos an update or a deletion records the content that it replaced, so what a change wrote is
//! found in the record after it. In r-nacos each record holds what it wrote.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::configs::{Listed, attributes};
use super::link::{Failure, Result};
use super::row::Row;
use super::{Dialect, Earlier, Source};
use crate::wire::typed::Attributes;
use crate::wire::typed::item::Past;

pub(super) struct History {
    /// Oldest first, ending with the present one.
    pub versions: Vec<Past>,
    pub cursor: u64,
    /// The names of the gray versions that it shows as started and not stopped.
    pub grays: BTreeSet<String>,
    pub remark: Option<String>,
}

/// Versions, newest first, for as long as the server has room for them.
struct Versions<'a> {
    all: Vec<Past>,
    bytes: usize,
    earlier: &'a Earlier,
    is_cut: bool,
}

impl Versions<'_> {
    fn push(&mut self, past: Past) {
        let bytes = past.content.as_ref().map(String::len);
        // The server stores no blank content. It is left to refuse a present one.
        if !self.all.is_empty() && past.content.as_ref().is_some_and(|it| it.trim().is_empty()) {
            return;
        }
        self.bytes += bytes.filter(|_| !self.all.is_empty()).unwrap_or(0);
        self.is_cut |= !self.all.is_empty()
            && (self.all.len() >= self.earlier.most_versions
                || self.bytes > self.earlier.most_bytes);
        self.all.extend((!self.is_cut).then_some(past));
    }
}

impl Source {
    /// The versions after the change that was `copied` last.
    pub(super) async fn history(
        &self,
        config: &Listed,
        present: Past,
        copied: Option<u64>,
        earlier: &Earlier,
    ) -> Result<History> {
        let list = async |route, more| {
            self.pages(route, &self.naming(config, more), 500, Value::clone).await
        };
        let mut records = match self.dialect {
            Dialect::V1 => list("/v1/cs/history", &[("search", "accurate")]).await?,
            Dialect::V3 => list("/v3/admin/cs/history/list", &[]).await?,
            Dialect::RnacosConsole => list("/config/history", &[]).await?,
            Dialect::RnacosOpen => Vec::new(),
        };
        records.sort_by_key(|record| std::cmp::Reverse(id(record)));
        records.dedup_by_key(|record| id(record));
        let of_grays: Vec<_> = records.extract_if(.., |it| it["publishType"] == "gray").collect();
        let grays = self.running_grays(config, of_grays).await?;
        let cursor = records.first().map_or(0, id);
        records.retain(|record| copied.is_none_or(|copied| id(record) > copied));

        let mut versions = Versions { all: Vec::new(), bytes: 0, earlier, is_cut: false };
        if self.dialect == Dialect::RnacosConsole {
            as_written(&records, present, &mut versions);
        } else {
            self.as_replaced(config, &records, present, copied.is_none(), &mut versions).await?;
        }
        let count = versions.all.len();
        let remark = versions.is_cut.then(|| format!("only its last {count} versions are copied"));
        versions.all.reverse();
        Ok(History { versions: versions.all, cursor, grays, remark })
    }

    async fn running_grays(
        &self,
        config: &Listed,
        records: Vec<Value>,
    ) -> Result<BTreeSet<String>> {
        let mut last_operations = BTreeMap::new();
        for mut record in records {
            if !record["grayName"].is_string() {
                record = self.record(config, &record).await?;
            }
            let extra = record.object(&["extInfo"]);
            let names = [record.text(&["grayName"]), extra.text(&["gray_name"])];
            if let Some(name) = names.into_iter().find(|name| !name.is_empty()) {
                last_operations.entry(name.to_owned()).or_insert(operation(&record).to_owned());
            }
        }
        Ok(last_operations.into_iter().filter(|(_, last)| last != "D").map(|(it, _)| it).collect())
    }

    async fn as_replaced(
        &self,
        config: &Listed,
        records: &[Value],
        present: Past,
        is_first_run: bool,
        versions: &mut Versions<'_>,
    ) -> Result<()> {
        let usual = present.attributes.clone().unwrap_or_default();
        // The version that the next record wrote, which is the one that the last record replaced.
        let mut written = Some(present);
        for record in records {
            let operation = operation(record);
            if operation == "D" {
                // It came back without a record.
                written.take().into_iter().for_each(|past| versions.push(past));
                versions.push(made_by(record, Past::default()));
            } else if let Some(past) = written.take() {
                versions.push(made_by(record, past));
            }
            if versions.is_cut {
                return Ok(());
            }
            let is_oldest = std::ptr::eq(record, &records[records.len() - 1]);
            if operation != "I" && (is_first_run || !is_oldest) {
                written = replaced(&self.record(config, record).await?, &usual);
            }
        }
        // No record says who wrote this one.
        written.into_iter().for_each(|past| versions.push(past));
        Ok(())
    }

    /// One record with its content. Null if it has expired meanwhile.
    async fn record(&self, config: &Listed, record: &Value) -> Result<Value> {
        let route =
            if self.dialect == Dialect::V3 { "/v3/admin/cs/history" } else { "/v1/cs/history" };
        let id = id(record).to_string();
        let found = self.link.find(route, &self.naming(config, &[("nid", &id)])).await;
        found.map_err(|failure| match failure {
            Failure::Lost(_) => failure,
            _ => Failure::Odd(format!("its history cannot be read: {failure}")),
        })
    }
}

fn as_written(records: &[Value], present: Past, versions: &mut Versions) {
    let attributes = present.attributes.clone();
    if records.first().is_none_or(|last| last["content"].as_str() != present.content.as_deref()) {
        versions.push(present);
    }
    for record in records {
        let (content, attributes) = (Some(record.text(&["content"]).into()), attributes.clone());
        versions.push(made_by(record, Past { content, attributes, ..Past::default() }));
    }
}

/// `I`, `U` or `D`, which some databases pad.
fn operation(record: &Value) -> &str {
    record.text(&["opType"]).trim()
}

fn id(record: &Value) -> u64 {
    record.number(&["id"]).unwrap_or(0)
}

/// A record's other time is a constant in some databases.
fn time(record: &Value) -> u64 {
    record.time(&["lastModifiedTime", "modifyTime", "modifiedTime"])
}

fn made_by(record: &Value, past: Past) -> Past {
    Past {
        time_ms: time(record),
        user: record.text(&["srcUser", "opUser"]).to_owned(),
        ip: record.text(&["srcIp"]).to_owned(),
        ..past
    }
}

/// Before Nacos 2.5 a record has no attributes, and the present ones stand in.
fn replaced(record: &Value, usual: &Attributes) -> Option<Past> {
    let extra = record.object(&["extInfo"]);
    let Attributes { app, encrypted_data_key, .. } = attributes(record);
    let rest = if extra.is_object() { attributes(&extra) } else { usual.clone() };
    Some(Past {
        content: Some(record["content"].as_str()?.to_owned()),
        attributes: Some(Attributes { app, encrypted_data_key, ..rest }),
        time_ms: time(record),
        ..Past::default()
    })
}
