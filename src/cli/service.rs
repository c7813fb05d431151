//! `nacre service`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::client::{self, Connection, Remote, all, keep_following, missing};
use super::print::{self, Output};
use super::scope::Scope;
use crate::model::Address;
use crate::wire::typed::naming_client::NamingClient;
use crate::wire::typed::{
    Instance, ListServicesRequest, QueryResponse, ServiceDetail, ServiceKey, WatchServiceRequest,
};

const EXAMPLES: &str = "Examples:
  nacre service list --namespace dev
  nacre service show cart --json
  nacre service watch cart";

/// See services and their instances
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Service {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the services, with their numbers of instances
    List {
        /// Only those whose name holds this
        text: Option<String>,
    },
    /// Show every instance of a service in its true state
    Show { name: String },
    /// Print what consumers get, and then each change, until interrupted
    Watch { name: String },
}

pub async fn connect(remote: &Remote) -> Result<NamingClient<Connection>> {
    Ok(NamingClient::new(remote.connect().await?).max_decoding_message_size(usize::MAX))
}

impl Service {
    pub fn run(self) -> Result<()> {
        client::runtime()?.block_on(async {
            match &self.action {
                Action::List { text } => self.list(text.clone().unwrap_or_default()).await,
                Action::Show { name } => self.show(connect(&self.remote).await?, name).await,
                Action::Watch { name } => self.watch(connect(&self.remote).await?, name).await,
            }
        })
    }

    async fn list(&self, name: String) -> Result<()> {
        let connection = self.remote.connect().await?;
        let (namespace, group) = (self.scope.namespace.clone(), self.scope.group.clone());
        let request = ListServicesRequest { namespace, group: group.unwrap_or_default(), name };
        let services =
            all(NamingClient::new(connection.clone()).list_services(request).await).await?;
        if services.is_empty() {
            self.scope.warn_if_unknown(connection).await?;
        }
        let headings = ["GROUP", "SERVICE", "INSTANCES", "HEALTHY", "PROTECTED"];
        self.output.list(&services, headings, |summary| {
            let ServiceKey { group, name, .. } = summary.service.clone().unwrap_or_default();
            let protected = if summary.protected { "yes" } else { "no" }.to_owned();
            [group, name, summary.instances.to_string(), summary.healthy.to_string(), protected]
        })
    }

    async fn show(&self, mut client: NamingClient<Connection>, name: &str) -> Result<()> {
        let key = self.scope.service(name)?;
        let detail = client.get_service(ServiceKey::from(&key)).await.map_err(missing)?;
        let ServiceDetail { protect_threshold, metadata, instances, .. } = detail.get_ref();
        self.output.either(detail.get_ref(), || {
            let mut lines = vec![format!("Service {key}")];
            lines.extend(protect_threshold.map(|share| format!("Protect threshold: {share}")));
            if !metadata.is_empty() {
                lines.push(format!("Metadata: {}", print::line(&pairs(metadata))));
            }
            let headings = ["ADDRESS", "STATE", "WEIGHT", "CLUSTER", "KIND", "METADATA"];
            lines.extend([String::new(), print::table(headings, instances.iter().map(row))]);
            lines.extend(instances.iter().filter_map(|instance| {
                let failure = print::line(instance.check_failure.as_ref()?);
                Some(format!("The last check of {} failed: {failure}", address(instance)))
            }));
            lines.join("\n")
        })
    }

    async fn watch(&self, mut client: NamingClient<Connection>, name: &str) -> Result<()> {
        let key = self.scope.service(name)?;
        let request = WatchServiceRequest { service: Some((&key).into()), clusters: Vec::new() };
        let (mut known, mut shown) = (BTreeMap::new(), None);
        keep_following(
            async || client.watch(request.clone()).await,
            |list: QueryResponse| {
                // Each new connection starts with the present list.
                if shown.replace(list.instances.clone()).as_ref() == Some(&list.instances) {
                    return Ok(());
                }
                self.output.either(&list, || {
                    let rows = list.instances.iter().map(|it| (address(it), row(it).join("  ")));
                    let before = std::mem::replace(&mut known, rows.collect());
                    let healthy = list.instances.iter().filter(|it| it.healthy()).count();
                    let (time, count) = (print::time(list.time_ms), known.len());
                    let mut lines = vec![format!("{time} {key}: {healthy} of {count} healthy")];
                    let gone = before.keys().filter(|address| !known.contains_key(*address));
                    lines.extend(gone.map(|address| format!("- {address}")));
                    for (address, row) in known.iter().filter(|it| before.get(it.0) != Some(it.1)) {
                        let sign = if before.contains_key(address) { '~' } else { '+' };
                        lines.push(format!("{sign} {}", print::line(row.trim_end())));
                    }
                    lines.join("\n")
                })
            },
        )
        .await
    }
}

fn address(instance: &Instance) -> String {
    Address::new(&instance.ip, instance.port.into()).map(|it| it.to_string()).unwrap_or_default()
}

fn row(instance: &Instance) -> [String; 6] {
    let state = match (instance.enabled(), instance.healthy()) {
        (false, _) => "offline",
        (true, true) => "healthy",
        (true, false) => "unhealthy",
    };
    let kind = if instance.ephemeral { "ephemeral" } else { "persistent" };
    let (weight, cluster) = (instance.weight().to_string(), instance.cluster.clone());
    [address(instance), state.into(), weight, cluster, kind.into(), pairs(&instance.metadata)]
}

fn pairs(metadata: &BTreeMap<String, String>) -> String {
    Vec::from_iter(metadata.iter().map(|(key, value)| format!("{key}={value}"))).join(" ")
}
