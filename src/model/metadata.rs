//! The free-form labels of an instance or a service.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

/// A map of strings, held as a JSON object with sorted keys: one allocation, and copied into replies as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metadata(Box<str>);

impl Metadata {
    /// Of two pairs with one key, the later wins.
    pub fn new<K: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        let mut pairs: Vec<(K, V)> = pairs.into_iter().collect();
        if pairs.is_empty() {
            return Self::default();
        }
        pairs.reverse();
        pairs.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        pairs.dedup_by(|a, b| a.0.as_ref() == b.0.as_ref());
        Self(serde_json::to_string(&Object(&pairs)).expect("strings always encode").as_str().into())
    }

    pub fn as_json(&self) -> &str {
        if self.0.is_empty() { "{}" } else { &self.0 }
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        serde_json::from_str(self.as_json()).expect("`new` wrote an object of strings")
    }
}

struct Object<'a, K, V>(&'a [(K, V)]);

impl<K: AsRef<str>, V: AsRef<str>> Serialize for Object<'_, K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key.as_ref(), value.as_ref())))
    }
}
