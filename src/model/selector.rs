//! Offers a consumer the providers whose labels equal its own.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::{Error, Metadata, Result};

const CONSUMER: &str = "CONSUMER.label.";
const PROVIDER: &str = "PROVIDER.label.";

/// Pairs of a consumer's label and the provider's that must equal it. With none, it keeps every provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector(Vec<(String, String)>);

/// For each pair of a selector, the values that a consumer has. A label that it lacks rules nobody out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Labels(Vec<BTreeSet<String>>);

impl Selector {
    /// Reads `CONSUMER.label.site = PROVIDER.label.site & …`.
    pub fn parse(expression: &str) -> Result<Self> {
        check_length("selector", expression, 1024)?;
        let terms = expression.split('&').filter(|term| !term.trim().is_empty());
        terms.map(term).collect::<Option<_>>().map(Self).ok_or_else(|| {
            let rule = format_args!("needs terms like '{CONSUMER}a = {PROVIDER}a', joined by '&'");
            Error::invalid("selector", rule)
        })
    }

    pub fn keeps_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn expression(&self) -> String {
        let terms =
            self.0.iter().map(|(own, other)| format!("{CONSUMER}{own} = {PROVIDER}{other}"));
        terms.collect::<Vec<_>>().join(" & ")
    }

    /// `consumer` is the metadata of each instance that the consumer has registered.
    pub fn labels<'a>(&self, consumer: impl IntoIterator<Item = &'a Metadata>) -> Labels {
        let maps: Vec<_> = consumer.into_iter().map(Metadata::to_map).collect();
        let values = |label| maps.iter().filter_map(|map| map.get(label)).cloned().collect();
        Labels(self.0.iter().map(|(label, _)| values(label)).collect())
    }

    pub fn matches(&self, consumer: &Labels, provider: &Metadata) -> bool {
        let provider = provider.to_map();
        self.0.iter().zip(&consumer.0).all(|((_, label), wanted)| {
            wanted.is_empty() || provider.get(label).is_some_and(|value| wanted.contains(value))
        })
    }
}

fn term(text: &str) -> Option<(String, String)> {
    let label = |side: &str, prefix| {
        let label = side.trim().strip_prefix(prefix)?;
        let is_word = !label.is_empty() && !label.contains(|c: char| c.is_whitespace() || c == '=');
        is_word.then(|| label.to_owned())
    };
    let (left, right) = text.split_once('=')?;
    Some((label(left, CONSUMER)?, label(right, PROVIDER)?))
}
