//! What an operator has set on an instance. It wins over whatever the instance's client registers.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Instance, Metadata};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    pub weight: Option<f64>,
    pub enabled: Option<bool>,
    /// Added to the registered metadata.
    pub metadata: Metadata,
    /// Taken out of the registered metadata.
    pub hidden_keys: BTreeSet<String>,
}

/// A change to an overlay. What is `None` stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OverlayEdit {
    pub weight: Option<f64>,
    pub enabled: Option<bool>,
    pub metadata: Option<MetadataEdit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MetadataEdit {
    /// Takes the place of what operators had set before.
    Replace(Metadata),
    Merge(Metadata),
    /// Only the keys count.
    Remove(Metadata),
}

impl Overlay {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn edited(mut self, edit: &OverlayEdit) -> Self {
        match &edit.metadata {
            None => {}
            Some(MetadataEdit::Replace(metadata)) => {
                (self.metadata, self.hidden_keys) = (metadata.clone(), BTreeSet::new());
            }
            Some(MetadataEdit::Merge(metadata)) => {
                let added = metadata.to_map();
                self.hidden_keys.retain(|key| !added.contains_key(key));
                self.metadata = Metadata::new(self.metadata.to_map().into_iter().chain(added));
            }
            Some(MetadataEdit::Remove(metadata)) => {
                self.hidden_keys.extend(metadata.to_map().into_keys());
                self.metadata = Metadata::new(self.unhidden(&self.metadata));
            }
        }
        Self { weight: edit.weight.or(self.weight), enabled: edit.enabled.or(self.enabled), ..self }
    }

    pub fn over(&self, registered: &Instance) -> Instance {
        let mut instance = registered.clone();
        instance.weight = self.weight.unwrap_or(instance.weight);
        instance.enabled = self.enabled.unwrap_or(instance.enabled);
        if self.metadata != Metadata::default() || !self.hidden_keys.is_empty() {
            instance.metadata =
                Metadata::new(self.unhidden(&registered.metadata).chain(self.metadata.to_map()));
        }
        instance
    }

    fn unhidden(&self, metadata: &Metadata) -> impl Iterator<Item = (String, String)> {
        metadata.to_map().into_iter().filter(|(key, _)| !self.hidden_keys.contains(key))
    }
}

/// What it sets, each part after a space. Metadata may be long or secret, so it is only named.
impl fmt::Display for OverlayEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.weight.map_or(Ok(()), |weight| write!(f, " weight={weight}"))?;
        self.enabled.map_or(Ok(()), |enabled| write!(f, " enabled={enabled}"))?;
        f.write_str(if self.metadata.is_some() { " metadata" } else { "" })
    }
}

impl MetadataEdit {
    pub fn metadata(&self) -> &Metadata {
        let (Self::Replace(metadata) | Self::Merge(metadata) | Self::Remove(metadata)) = self;
        metadata
    }
}
