//! Where the configs or services that a command names live.

use crate::model::{ConfigKey, DEFAULT_GROUP, DEFAULT_NAMESPACE, Result, ServiceKey};

#[derive(clap::Args)]
pub struct Scope {
    /// The namespace, by its id
    #[arg(long, short, global = true, value_name = "NS", default_value = DEFAULT_NAMESPACE)]
    pub namespace: String,
    /// The group [default: DEFAULT_GROUP, or all groups where several are meant]
    #[arg(long, short, global = true)]
    pub group: Option<String>,
}

impl Scope {
    pub fn config(&self, data_id: &str) -> Result<ConfigKey> {
        ConfigKey::new(&self.namespace, self.one_group(), data_id)
    }

    pub fn service(&self, name: &str) -> Result<ServiceKey> {
        ServiceKey::new(&self.namespace, self.one_group(), name)
    }

    fn one_group(&self) -> &str {
        self.group.as_deref().unwrap_or(DEFAULT_GROUP)
    }
}
