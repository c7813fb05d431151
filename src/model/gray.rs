//! Gray release: versions of a config that only some clients are served.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::names::word;
use super::{Error, Head, Result};

/// The name of the version that is chosen by address.
pub const BETA: &str = "beta";
const TAG_PREFIX: &str = "tag_";
const MOST_VALUES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gray {
    pub target: Target,
    /// Of this one version: a gray version has no history.
    pub head: Arc<Head>,
}

/// Who gets a gray version. Where several match a client, the lowest wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Target {
    Addresses(Vec<IpAddr>),
    Tag(String),
    Label { name: String, label: String, values: Vec<String> },
}

/// What a client says of itself. It chooses among versions that the client may read anyway.
#[derive(Clone, Debug, Default)]
pub struct Audience {
    pub ip: Option<IpAddr>,
    pub tag: CompactString,
    pub labels: Arc<[(CompactString, CompactString)]>,
}

impl Target {
    /// `list` has commas.
    pub fn addresses(list: &str) -> Result<Self> {
        let address = |text: &str| {
            let bad = |_| {
                Error::invalid("betaIps", format_args!("holds {text:?}, which is no IP address"))
            };
            text.trim_matches(['[', ']']).parse().map(|ip: IpAddr| ip.to_canonical()).map_err(bad)
        };
        items("betaIps", list)?.into_iter().map(address).collect::<Result<_>>().map(Self::Addresses)
    }

    pub fn tag(tag: &str) -> Result<Self> {
        Ok(Self::Tag(word("tag", tag, 16, "_-.:")?.to_owned()))
    }

    /// `rule` is `label=value`, or `label=one,another`. Without a `name`, the version is named after the label.
    pub fn label(name: &str, rule: &str) -> Result<Self> {
        const RULE: &str = "grayRuleExp";
        super::limits::check_length(RULE, rule, 4096)?;
        let (label, values) =
            rule.split_once('=').filter(|(_, values)| !values.contains('=')).ok_or_else(|| {
                Error::invalid(RULE, "must be written label=value or label=one,another")
            })?;
        let label = word(RULE, label.trim(), 128, "_-.")?.to_owned();
        if name == BETA || name.starts_with(TAG_PREFIX) {
            return Err(Error::invalid("grayName", "is kept for release by address or tag"));
        }
        let name = match name {
            "" => format!("label_{label}"),
            name => word("grayName", name, 160, "_-.:")?.to_owned(),
        };
        let values = items(RULE, values)?.into_iter().map(str::to_owned).collect();
        Ok(Self::Label { name, label, values })
    }

    /// A config has one gray version of each name.
    pub fn name(&self) -> String {
        match self {
            Self::Addresses(_) => BETA.to_owned(),
            Self::Tag(tag) => format!("{TAG_PREFIX}{tag}"),
            Self::Label { name, .. } => name.clone(),
        }
    }

    pub fn as_tag(&self) -> Option<&str> {
        if let Self::Tag(tag) = self { Some(tag) } else { None }
    }

    pub fn is_beta(&self) -> bool {
        matches!(self, Self::Addresses(_))
    }

    pub fn includes(&self, audience: &Audience) -> bool {
        match self {
            Self::Addresses(all) => audience.ip.is_some_and(|ip| all.contains(&ip.to_canonical())),
            Self::Tag(tag) => *tag == audience.tag,
            Self::Label { label, values, .. } => audience.labels.iter().any(|(name, value)| {
                is_same_label(name, label) && values.iter().any(|wanted| wanted == value)
            }),
        }
    }
}

/// Java's `nacos.config.gray.label` is `nacos_config_gray_label` in Go and Python.
fn is_same_label(a: &str, b: &str) -> bool {
    a.split(['.', '_']).eq(b.split(['.', '_']))
}

fn items<'a>(field: &str, list: &'a str) -> Result<Vec<&'a str>> {
    let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
    let items: Vec<_> = items.take(MOST_VALUES + 1).collect();
    if !(1..=MOST_VALUES).contains(&items.len()) {
        return Err(Error::invalid(field, format_args!("must list 1 to {MOST_VALUES} values")));
    }
    Ok(items)
}

/// The rule, as it is written when publishing.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Addresses(all) => {
                f.write_str(&all.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Tag(tag) => f.write_str(tag),
            Self::Label { label, values, .. } => write!(f, "{label}={}", values.join(",")),
        }
    }
}
