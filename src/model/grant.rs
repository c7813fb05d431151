//! What a role may do, written as Nacos writes it: `namespace:group:config/dataId` or `namespace:group:naming/service`.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::names::visible;
use super::{Error, Namespace, Result};

pub const CONFIG_AREA: &str = "config";
pub const NAMING_AREA: &str = "naming";
pub const LOCK_AREA: &str = "lock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rights {
    Read,
    /// As in Nacos, it does not include reading.
    Write,
    Both,
}

impl Rights {
    pub fn named(name: &str) -> Result<Self> {
        [Self::Read, Self::Write, Self::Both]
            .into_iter()
            .find(|rights| rights.name() == name)
            .ok_or_else(|| Error::invalid("action", "must be r, w or rw"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "r",
            Self::Write => "w",
            Self::Both => "rw",
        }
    }
}

/// Each part is matched alone, so that no name with a `:` or `/` in it can pass for another part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grant {
    namespace: CompactString,
    group: CompactString,
    area: CompactString,
    name: CompactString,
    pub rights: Rights,
}

impl Grant {
    /// A final `*` also stands for the parts after it, as in `dev:*`.
    pub fn new(resource: &str, rights: Rights) -> Result<Self> {
        visible("resource", resource, 768)?;
        let (path, name) = resource.split_once('/').unzip();
        let path = path.unwrap_or(resource);
        let (namespace, rest) = path.split_once(':').unwrap_or((path, "*"));
        let (group, area) = rest.rsplit_once(':').unwrap_or((rest, "*"));
        let is_whole = match name {
            Some(name) => !name.is_empty() && rest.contains(':'),
            None => path.ends_with('*'),
        };
        let is_known =
            [CONFIG_AREA, NAMING_AREA, LOCK_AREA].iter().any(|known| matches_pattern(area, known));
        if !is_whole || !is_known || group.is_empty() {
            return Err(Error::invalid(
                "resource",
                "must look like namespace:group:config/dataId or namespace:group:naming/service, with * for any text",
            ));
        }
        let default = Namespace::DEFAULT;
        Ok(Self {
            namespace: if namespace.is_empty() { default.as_str() } else { namespace }.into(),
            group: group.into(),
            area: area.into(),
            name: name.unwrap_or("*").into(),
            rights,
        })
    }

    /// Those for the three parts of a key.
    pub(super) fn patterns(&self) -> [&str; 3] {
        [&self.namespace, &self.group, &self.name]
    }

    pub fn reaches_into(&self, namespace: &str) -> bool {
        matches_pattern(&self.namespace, namespace)
    }

    pub fn covers(&self, area: &str, [namespace, group, name]: [&str; 3]) -> bool {
        self.reaches_into(namespace)
            && matches_pattern(&self.group, group)
            && matches_pattern(&self.area, area)
            && matches_pattern(&self.name, name)
    }
}

/// Whether the whole of `text` matches, where `*` stands for any run of characters.
pub fn matches_pattern(pattern: &str, text: &(impl AsRef<[u8]> + ?Sized)) -> bool {
    let text = text.as_ref();
    if pattern == "*" {
        return true;
    }
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern.as_bytes() == text };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let between = text.strip_circumfix(start.as_bytes(), end.as_bytes());
    let Some(between) = between else { return false };
    let left = middle.split('*').try_fold(between, |rest, piece| {
        // Preparing to look for a piece takes time in proportion to it.
        let found =
            (piece.len() <= rest.len()).then(|| memchr::memmem::find(rest, piece.as_bytes()));
        Some(&rest[found?? + piece.len()..])
    });
    left.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_covers_only_what_it_names() {
        for (resource, area, key, covered) in [
            ("*", CONFIG_AREA, ["dev", "G", "a"], true),
            ("dev:*", NAMING_AREA, ["dev", "G", "a"], true),
            ("dev:*:*", CONFIG_AREA, ["dev2", "G", "a"], false),
            (":*:*", CONFIG_AREA, ["public", "G", "a"], true),
            (":*:*", CONFIG_AREA, ["dev", "G", "a"], false),
            ("public:G:config/app*", CONFIG_AREA, ["public", "G", "app.yml"], true),
            (":G:config/app*", NAMING_AREA, ["public", "G", "app"], false),
            (":G:config/a.yml", CONFIG_AREA, ["public", "G", "a-yml"], false),
            (":G:config/a*a", CONFIG_AREA, ["public", "G", "a"], false),
            (":G:config/*-db-*.yml", CONFIG_AREA, ["public", "G", "x-db-1.yml"], true),
            (":G:*", CONFIG_AREA, ["public", "G:secret", "a"], false),
            (":a:b:config/c:d", CONFIG_AREA, ["public", "a:b", "c:d"], true),
            ("*:*:config/*", NAMING_AREA, ["public", "G", "x:config/y"], false),
            (":G:naming/providers:a/b", NAMING_AREA, ["public", "G", "providers:a/b"], true),
        ] {
            let grant = Grant::new(resource, Rights::Read).unwrap();
            assert_eq!(grant.covers(area, key), covered, "{resource} on {area} {key:?}");
        }
    }

    #[test]
    fn a_resource_that_could_match_nothing_is_refused() {
        for resource in ["", "dev", "dev:G", "dev::*", "console/users", ":G:conf/a", ":G:config/"] {
            assert!(Grant::new(resource, Rights::Read).is_err(), "{resource}");
        }
    }
}
