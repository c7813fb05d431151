//! Names that can only be built valid, with one form for all of their spellings.

use std::fmt;
use std::ops::Bound;

use arcstr::ArcStr;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::{Error, Result};

pub const DEFAULT_GROUP: &str = "DEFAULT_GROUP";
pub const DEFAULT_NAMESPACE: &str = "public";
const DEFAULT_CLUSTER: &str = "DEFAULT";

/// Sorts below every legal character, so joined names sort by namespace, then group, then name.
const SEPARATOR: char = '\0';

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Namespace(CompactString);

impl Namespace {
    pub const DEFAULT: Self = Self(CompactString::const_new(DEFAULT_NAMESPACE));

    pub fn new(name: &str) -> Result<Self> {
        Ok(Self(namespace(name)?.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_default(&self) -> bool {
        *self == Self::DEFAULT
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClusterName(CompactString);

impl ClusterName {
    pub const DEFAULT: Self = Self(CompactString::const_new(DEFAULT_CLUSTER));

    pub fn new(name: &str) -> Result<Self> {
        Ok(Self(word("clusterName", or_default(name, DEFAULT_CLUSTER), 64, "_-")?.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Defines a key of three names, joined in one shared string. It is one word wide, since every instance and listener
/// holds several.
macro_rules! key {
    ($key:ident) => {
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $key(ArcStr);

        impl $key {
            pub fn namespace(&self) -> Namespace {
                Namespace(self.parts()[0].into())
            }

            pub fn group(&self) -> &str {
                self.parts()[1]
            }

            pub fn name(&self) -> &str {
                self.parts()[2]
            }

            /// Namespace, group and name.
            pub fn parts(&self) -> [&str; 3] {
                let (namespace, rest) = cut(&self.0);
                let (group, name) = cut(rest);
                [namespace, group, name]
            }

            pub fn as_bytes(&self) -> &[u8] {
                self.0.as_bytes()
            }

            /// The range that holds the keys of a namespace, or of one group in it.
            pub fn within(
                namespace: &Namespace,
                group: Option<&str>,
            ) -> (Bound<Self>, Bound<Self>) {
                let prefix = match group {
                    Some(group) => format!("{namespace}{SEPARATOR}{group}"),
                    None => namespace.to_string(),
                };
                let bound = |end: char| Self(format!("{prefix}{end}").into());
                (Bound::Included(bound(SEPARATOR)), Bound::Excluded(bound('\x01')))
            }

            fn join(parts: [&str; 3]) -> Self {
                Self(parts.join("\0").into())
            }
        }

        impl fmt::Display for $key {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.parts().join("/"))
            }
        }

        impl fmt::Debug for $key {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

/// At the first separator. `split_once` takes longer to set up than these short names take to scan.
fn cut(joined: &str) -> (&str, &str) {
    match joined.bytes().position(|byte| byte == SEPARATOR as u8) {
        Some(at) => (&joined[..at], &joined[at + 1..]),
        None => (joined, ""),
    }
}

key!(ConfigKey);
key!(ServiceKey);

impl ConfigKey {
    pub fn new(tenant: &str, group: &str, data_id: &str) -> Result<Self> {
        let data_id = word("dataId", data_id, 256, "_-.:")?;
        Ok(Self::join([namespace(tenant)?, word("group", group, 128, "_-.:")?, data_id]))
    }
}

impl ServiceKey {
    /// `name` may be written `group@@name`, which overrides `group`.
    pub fn new(namespace_id: &str, group: &str, name: &str) -> Result<Self> {
        let (group, name) = match name.split_once("@@") {
            Some(("", _) | (_, "")) => {
                return Err(Error::invalid("serviceName", "needs text on both sides of '@@'"));
            }
            Some(grouped) => grouped,
            None => (group, name),
        };
        visible("serviceName", name, 512)?;
        if name.starts_with('@') || name.contains("@@") {
            return Err(Error::invalid(
                "serviceName",
                "may not start with '@' or hold a second '@@'",
            ));
        }
        Ok(Self::join([namespace(namespace_id)?, Self::check_group(group)?, name]))
    }

    pub fn check_group(group: &str) -> Result<&str> {
        word("groupName", or_default(group, DEFAULT_GROUP), 128, "_-.:")
    }

    /// `group@@name`.
    pub fn grouped_name(&self) -> String {
        let [_, group, name] = self.parts();
        [group, name].join("@@")
    }
}

fn namespace(name: &str) -> Result<&str> {
    word("namespace", or_default(name, DEFAULT_NAMESPACE), 64, "_-")
}

fn or_default<'a>(name: &'a str, default: &'a str) -> &'a str {
    if name.trim_start().is_empty() { default } else { name }
}

fn present(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.trim_start().is_empty() {
        return Err(Error::missing(field));
    }
    check_length(field, text, limit)
}

/// ASCII letters, digits and the given punctuation.
pub(super) fn word<'a>(
    field: &str,
    text: &'a str,
    limit: usize,
    punctuation: &str,
) -> Result<&'a str> {
    present(field, text, limit)?;
    match text.chars().find(|&c| !c.is_ascii_alphanumeric() && !punctuation.contains(c)) {
        Some(bad) => Err(Error::invalid(
            field,
            format_args!("holds {bad:?}; it may hold only ASCII letters, digits and {punctuation}"),
        )),
        None => Ok(text),
    }
}

/// Nacos's rule for service names and hosts, with control characters refused too.
pub(super) fn visible(field: &str, text: &str, limit: usize) -> Result<()> {
    present(field, text, limit)?;
    match text
        .chars()
        .find(|c| c.is_whitespace() || c.is_control() || ('\u{4e00}'..='\u{9fa5}').contains(c))
    {
        Some(bad) => Err(Error::invalid(
            field,
            format_args!(
                "holds {bad:?}; it may not hold white space, control or Chinese characters"
            ),
        )),
        None => Ok(()),
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::RangeBounds;

    use super::*;

    #[test]
    fn spellings_of_one_name_give_one_key() {
        assert_eq!(ConfigKey::new("", "G", "a"), ConfigKey::new("public", "G", "a"));
        assert_eq!(
            ServiceKey::new("", "other", "SHOP@@cart"),
            ServiceKey::new("public", "SHOP", "cart")
        );
        assert_eq!(ServiceKey::new("", "", "cart").unwrap().grouped_name(), "DEFAULT_GROUP@@cart");
    }

    #[test]
    fn a_range_holds_only_its_own_namespace_and_group() {
        let key = |namespace, group| ConfigKey::new(namespace, group, "a").unwrap();
        let dev = Namespace::new("dev").unwrap();
        assert!(ConfigKey::within(&dev, None).contains(&key("dev", "z")));
        assert!(!ConfigKey::within(&dev, None).contains(&key("dev-2", "G")));
        assert!(ConfigKey::within(&dev, Some("G")).contains(&key("dev", "G")));
        assert!(!ConfigKey::within(&dev, Some("G")).contains(&key("dev", "G2")));
    }

    #[test]
    fn no_name_can_hold_the_separator() {
        assert!(ConfigKey::new("a\0b", "G", "a").is_err());
        assert!(ConfigKey::new("", "G\0", "a").is_err());
        assert!(ServiceKey::new("", "G", "a\0b").is_err());
    }
}
