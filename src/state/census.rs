//! Counts what a set of rows holds, such as a backup's.

use std::collections::BTreeSet;
use std::fmt;

use nacre_storage::codec;
use serde::Serialize;

use super::{Fault, rows};
use crate::model::{ConfigKey, Head, Namespace};

#[derive(Default, Serialize)]
pub struct Census {
    pub configs: u64,
    /// The namespaces that hold those configs.
    pub namespaces: BTreeSet<Namespace>,
    pub versions: u64,
    pub instances: u64,
}

impl Census {
    pub fn count(&mut self, key: &[u8], value: &[u8]) -> Result<(), Fault> {
        if key.starts_with(rows::HEADS) {
            let (key, head): (ConfigKey, Head) = codec::decode(value)?;
            self.versions += head.kept_numbers().count() as u64;
            if !head.is_deleted() {
                self.configs += 1;
                self.namespaces.insert(key.namespace());
            }
        }
        self.instances += u64::from(key.starts_with(rows::INSTANCES));
        Ok(())
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted =
            |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(
            f,
            "{} in {}, {}, {}",
            counted(self.configs, "config"),
            counted(self.namespaces.len() as u64, "namespace"),
            counted(self.versions, "version"),
            counted(self.instances, "persistent instance"),
        )
    }
}
