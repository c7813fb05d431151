//! Where the configs or services that a command names live.

use super::client::{Connection, all};
use crate::model::{ConfigKey, DEFAULT_GROUP, DEFAULT_NAMESPACE, Namespace, Result, ServiceKey};
use crate::wire::typed::ListNamespacesRequest;
use crate::wire::typed::namespaces_client::NamespacesClient;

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

    /// For a list that came back empty: a namespace's name is often taken for its id.
    pub async fn warn_if_unknown(&self, connection: Connection) -> anyhow::Result<()> {
        let given = Namespace::new(&self.namespace)?;
        let known =
            all(NamespacesClient::new(connection).list(ListNamespacesRequest {}).await).await?;
        if given.is_default() || known.iter().any(|it| it.id == given.as_str()) {
            return Ok(());
        }
        match known.iter().find(|it| it.name == given.as_str()) {
            Some(named) => {
                eprintln!("warning: --namespace takes an id, and that of {given} is {}", named.id)
            }
            None => eprintln!("warning: `nacre namespace list` shows no namespace {given}"),
        }
        Ok(())
    }

    fn one_group(&self) -> &str {
        self.group.as_deref().unwrap_or(DEFAULT_GROUP)
    }
}
