//! All that one role may do, laid out so that a request looks only at the grants that could cover it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use super::{Grant, Map};

/// Each grant with its resource as it was written.
pub type Grants = BTreeMap<Grant, Box<str>>;

/// For namespace, group and name, how many bytes come before a pattern's first `*`, if it has one.
type Shape = [Option<usize>; 3];

#[derive(Debug)]
pub struct Role {
    pub grants: Grants,
    shapes: BTreeSet<Shape>,
    /// By the hash of what their patterns start with. A key that a grant covers starts in the same way.
    by_start: Map<u64, Vec<Grant>>,
}

impl Role {
    pub fn new(grants: Grants) -> Self {
        let mut role = Self { grants, shapes: BTreeSet::new(), by_start: Map::default() };
        for grant in role.grants.keys() {
            let shape = grant.patterns().map(|pattern| pattern.find('*'));
            let start = role.start(shape, grant.patterns());
            role.shapes.insert(shape);
            role.by_start.entry(start).or_default().push(grant.clone());
        }
        role
    }

    /// Every grant that covers the key, and a few that do not.
    pub fn candidates(&self, key: [&str; 3]) -> impl Iterator<Item = &Grant> {
        self.shapes
            .iter()
            .filter_map(move |&shape| self.by_start.get(&self.start(shape, key)))
            .flatten()
    }

    fn start(&self, shape: Shape, parts: [&str; 3]) -> u64 {
        let cut = |part: usize| {
            let whole = parts[part].as_bytes();
            shape[part].and_then(|length| whole.get(..length)).unwrap_or(whole)
        };
        self.by_start.hasher().hash_one([0, 1, 2].map(cut))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CONFIG_AREA, Rights};

    fn role(resources: impl Iterator<Item = String>) -> Role {
        Role::new(resources.map(|it| (Grant::new(&it, Rights::Read).unwrap(), it.into())).collect())
    }

    #[test]
    fn no_grant_that_covers_a_key_is_passed_over() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &str| -> String {
            (0..random.usize(1..4))
                .filter_map(|_| random.choice(Vec::from_iter(letters.chars())))
                .collect()
        };
        let role = role(
            (0..500).map(|_| format!("{}:{}:config/{}", word("aé*"), word("aé*"), word("aé*"))),
        );
        let mut covered = 0;
        for _ in 0..500 {
            let key = [(); 3].map(|()| word("aé"));
            let key = key.each_ref().map(String::as_str);
            let covers = |grant: &&Grant| grant.covers(CONFIG_AREA, key);
            let expected = BTreeSet::from_iter(role.grants.keys().filter(covers));
            assert_eq!(BTreeSet::from_iter(role.candidates(key).filter(covers)), expected);
            covered += expected.len();
        }
        assert!(covered > 500);
    }

    #[test]
    fn grants_for_other_names_are_not_looked_at() {
        let forms =
            |n| [format!("team-{n}:*:*"), format!(":G{n}:*"), format!(":*:config/app-{n}-*")];
        let role = role((0..1000).flat_map(forms));
        for key in [["team-7", "G", "a"], ["public", "G77", "a"], ["public", "G", "app-777-db"]] {
            assert_eq!(role.candidates(key).count(), 1, "{key:?}");
        }
    }
}
