//! What an operator says about a namespace. A namespace that holds data exists without it.

use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamespaceInfo {
    /// For people. Clients use the id.
    pub name: String,
    pub description: String,
}

impl NamespaceInfo {
    pub fn check(&self) -> Result<()> {
        const REFUSED_BY_NACOS: &str = "@#$%^&*";
        if self.name.trim().is_empty() {
            return Err(Error::missing("namespaceName"));
        }
        if self.name.chars().any(|c| c.is_control() || REFUSED_BY_NACOS.contains(c)) {
            let reason =
                format_args!("may not hold control characters or any of {REFUSED_BY_NACOS}");
            return Err(Error::invalid("namespaceName", reason));
        }
        check_length("namespaceName", &self.name, 128)?;
        check_length("namespaceDesc", &self.description, 256)
    }
}
