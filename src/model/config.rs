//! A config's versions and what describes them.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use md5::Digest;
use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::{Author, ConfigKey, Error, Result, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Md5([u8; 16]);

impl Md5 {
    pub fn of(content: &str) -> Self {
        Self(md5::Md5::digest(content).into())
    }

    /// Reads what a client says it holds. Blank means nothing; text that is no MD5 matches no content.
    pub fn claimed(text: &str) -> Option<Self> {
        let text = text.trim();
        (!text.is_empty()).then(|| Self(hex::FromHex::from_hex(text).unwrap_or_default()))
    }
}

impl fmt::Display for Md5 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Tells contents apart. MD5 alone would take the published pairs of colliding texts for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub md5: Md5,
    pub bytes: u64,
    crc: u32,
}

impl Fingerprint {
    pub fn of(content: &str) -> Self {
        Self {
            md5: Md5::of(content),
            bytes: content.len() as u64,
            crc: crc32fast::hash(content.as_bytes()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ConfigType {
    #[default]
    Text,
    Json,
    Xml,
    Yaml,
    Html,
    Properties,
    Toml,
    Unset,
}

impl ConfigType {
    const ALL: [Self; 8] = [
        Self::Text,
        Self::Json,
        Self::Xml,
        Self::Yaml,
        Self::Html,
        Self::Properties,
        Self::Toml,
        Self::Unset,
    ];

    /// Like Nacos, reads an unknown name as text.
    pub fn named(name: &str) -> Self {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
            .unwrap_or_default()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Xml => "xml",
            Self::Yaml => "yaml",
            Self::Html => "html",
            Self::Properties => "properties",
            Self::Toml => "toml",
            Self::Unset => "unset",
        }
    }
}

/// Empty text means "not set".
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attributes {
    pub kind: ConfigType,
    pub app: Box<str>,
    pub description: Box<str>,
    /// Separated by commas.
    pub tags: Box<str>,
    pub usage: Box<str>,
    pub effect: Box<str>,
    pub schema: Box<str>,
    /// Set by a client that encrypts the content itself.
    pub encrypted_data_key: Box<str>,
}

impl Attributes {
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tags.split(',').map(str::trim).filter(|tag| !tag.is_empty())
    }

    pub fn check(&self) -> Result<()> {
        const MOST_TAGS: usize = 5;
        for (field, text, limit) in [
            ("appName", &self.app, 128),
            ("desc", &self.description, 128),
            ("config_tags", &self.tags, 512),
            ("use", &self.usage, 32),
            ("effect", &self.effect, 32),
            ("schema", &self.schema, 32_768),
            ("encryptedDataKey", &self.encrypted_data_key, 4096),
        ] {
            check_length(field, text, limit)?;
        }
        if self.tags().count() > MOST_TAGS {
            return Err(Error::invalid(
                "config_tags",
                format_args!("has more than the limit of {MOST_TAGS} tags"),
            ));
        }
        // The HTTP API returns the key in a header.
        if !self.encrypted_data_key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(
                "encryptedDataKey",
                "may hold only visible ASCII characters",
            ));
        }
        self.tags().try_for_each(|tag| check_length("config_tags", tag, 64))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeKind {
    Created,
    Updated,
    /// Describes the content that was deleted.
    Deleted,
}

/// The condition under which a write goes ahead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expected {
    #[default]
    Anything,
    /// Nacos's compare-and-swap, which an absent config passes too.
    Md5(Md5),
    Absent,
    Revision(u64),
}

impl Expected {
    /// No version has the revision 0, so it stands for an absent config.
    pub fn revision(revision: Option<u64>) -> Self {
        match revision {
            None => Self::Anything,
            Some(0) => Self::Absent,
            Some(revision) => Self::Revision(revision),
        }
    }

    pub fn check(self, key: &ConfigKey, present: Option<&Head>) -> Result<()> {
        match (self, present) {
            (Self::Md5(md5), Some(head)) if md5 != head.md5() => Err(Error::Stale),
            (Self::Absent, Some(_)) => Err(Error::Exists(Subject::Config, key.to_string())),
            (Self::Revision(wanted), None) => Err(Error::Conflict(format!(
                "{key} was expected at revision {wanted}, but does not exist"
            ))),
            (Self::Revision(wanted), Some(Head { latest, .. })) if latest.revision != wanted => {
                let found = latest.revision;
                Err(Error::Conflict(format!(
                    "{key} was expected at revision {wanted}, but is at {found}"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// One row of a config's history, without its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Unique among all versions of all configs, and rising.
    pub revision: u64,
    /// Its place in this config's history, from 0.
    pub number: u64,
    pub change: ChangeKind,
    pub time_ms: u64,
    pub author: Author,
    pub note: Box<str>,
    pub fingerprint: Fingerprint,
    pub attributes: Arc<Attributes>,
}

/// What is known of a config without reading the disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The revision of its first version.
    pub id: u64,
    pub created_ms: u64,
    pub creator: Author,
    /// The number of the oldest version kept.
    pub oldest: u64,
    /// Whether any version was large enough to have its content stored apart.
    pub had_large_content: bool,
    pub latest: Version,
}

impl Head {
    pub fn md5(&self) -> Md5 {
        self.latest.fingerprint.md5
    }

    pub fn is_deleted(&self) -> bool {
        self.latest.change == ChangeKind::Deleted
    }

    pub fn kept_numbers(&self) -> RangeInclusive<u64> {
        self.oldest..=self.latest.number
    }

    /// How many of the oldest versions must go to leave `keep`. A final deletion does not count: its content is that
    /// of the version before it.
    pub fn versions_beyond(&self, keep: u64) -> u64 {
        let kept = self.latest.number - self.oldest + u64::from(!self.is_deleted());
        kept.saturating_sub(keep.max(1))
    }
}
