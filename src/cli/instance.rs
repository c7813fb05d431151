//! `nacre instance`.

use anyhow::{Result, bail};
use clap::ArgGroup;
use tonic::Code;

use super::client::{self, Connection, Remote, follow, missing, refused};
use super::print::Output;
use super::scope::Scope;
use crate::model::Address;
use crate::wire::typed::naming_client::NamingClient;
use crate::wire::typed::{
    self as wire, AddInstanceRequest, InstanceRequest, RegisterRequest, SetInstanceRequest,
};

const EXAMPLES: &str = "Examples:
  nacre instance add mysql 10.0.0.7:3306 --metadata role=primary
  nacre instance set cart 10.0.0.5:8080 --offline
  nacre instance rm mysql 10.0.0.7:3306";

/// Add, remove or adjust an instance of a service
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Instance {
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
    Add(Add),
    /// Remove a persistent instance
    Rm(Place),
    Set(Set),
}

#[derive(clap::Args)]
struct Place {
    service: String,
    /// An IPv6 address goes in brackets, and a host name will do too
    #[arg(value_name = "IP:PORT", value_parser = address)]
    address: Address,
}

#[derive(clap::Args)]
struct Traits {
    /// Its share of the calls, relative to the other instances'
    #[arg(long, value_name = "W", allow_negative_numbers = true)]
    weight: Option<f64>,
    /// Add this to its metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    metadata: Vec<(String, String)>,
}

/// Add a persistent instance, whose health the server then checks
#[derive(clap::Args)]
struct Add {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    traits: Traits,
    /// The cluster within the service
    #[arg(long, value_name = "NAME", default_value = "DEFAULT")]
    cluster: String,
    /// Hold an ephemeral instance instead, until interrupted
    #[arg(long)]
    ephemeral: bool,
}

/// Override what an instance has registered
#[derive(clap::Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true).args(["weight", "metadata", "offline", "online", "reset"]))]
struct Set {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    traits: Traits,
    /// Hide it from consumers
    #[arg(long)]
    offline: bool,
    /// Show it to consumers
    #[arg(long, conflicts_with = "offline")]
    online: bool,
    /// Drop all overrides
    #[arg(long, conflicts_with_all = ["weight", "metadata", "offline", "online"])]
    reset: bool,
}

fn address(text: &str) -> Result<Address, String> {
    const EXPECTED: &str =
        "expected an address and a port, such as 10.0.0.5:8080 or [fd00::5]:8080";
    let (host, port) = text.rsplit_once(':').ok_or(EXPECTED)?;
    let bracketed = host.strip_circumfix('[', ']');
    let host = bracketed.or((!host.contains([':', '/'])).then_some(host)).ok_or(EXPECTED)?;
    Address::new(host, port.parse().map_err(|_| EXPECTED)?).map_err(|error| error.to_string())
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

/// One instance, ready to be acted on.
struct Chosen {
    client: NamingClient<Connection>,
    request: InstanceRequest,
    name: String,
    output: Output,
}

impl Instance {
    pub fn run(self) -> Result<()> {
        let (Action::Add(Add { place, .. }) | Action::Rm(place) | Action::Set(Set { place, .. })) =
            &self.action;
        let (key, address) = (self.scope.service(&place.service)?, &place.address);
        let (ip, port) = (address.host().to_owned(), address.port().into());
        let request = InstanceRequest { service: Some((&key).into()), ip, port };
        let name = format!("{address} of {key}");
        client::runtime()?.block_on(async {
            let client = super::service::connect(&self.remote).await?;
            let chosen = Chosen { client, request, name, output: self.output };
            match self.action {
                Action::Add(add) => chosen.add(add).await,
                Action::Rm(_) => chosen.remove().await,
                Action::Set(set) => chosen.set(set).await,
            }
        })
    }
}

impl Chosen {
    async fn add(self, Add { traits, cluster, ephemeral, .. }: Add) -> Result<()> {
        let Self { mut client, request: InstanceRequest { service, ip, port }, name, output } =
            self;
        let (weight, metadata) = (traits.weight, traits.metadata.into_iter().collect());
        let instance = wire::Instance { ip, port, cluster, weight, metadata, ..Default::default() };
        if ephemeral {
            let request = RegisterRequest { service, instances: vec![instance] };
            let held = client.register(request).await.map_err(refused)?;
            return follow(held, |_| output.outcome(true, format_args!("Holding {name}"))).await;
        }
        let request = AddInstanceRequest { service, instance: Some(instance) };
        client.add_instance(request).await.map_err(refused)?;
        output.outcome(true, format_args!("Added {name}"))
    }

    async fn remove(self) -> Result<()> {
        let Self { mut client, request, name, output } = self;
        match client.get_instance(request.clone()).await {
            Ok(found) if found.get_ref().ephemeral => bail!(
                "{name} is ephemeral, so it stays while its client runs; `nacre instance set --offline` hides it"
            ),
            // A permission to write does not include reading.
            Err(status) if status.code() != Code::PermissionDenied => return Err(missing(status)),
            _ => {}
        }
        client.remove_instance(request).await.map_err(refused)?;
        output.outcome(true, format_args!("Removed {name}"))
    }

    async fn set(self, Set { traits, offline, online, reset, .. }: Set) -> Result<()> {
        let Self { mut client, request, name, output } = self;
        if reset {
            client.reset_instance(request).await.map_err(refused)?;
            return output.outcome(true, format_args!("Dropped the overrides on {name}"));
        }
        let InstanceRequest { service, ip, port } = request;
        let (weight, metadata) = (traits.weight, traits.metadata.into_iter().collect());
        let enabled = (offline || online).then_some(online);
        let request = SetInstanceRequest { service, ip, port, weight, enabled, metadata };
        client.set_instance(request).await.map_err(missing)?;
        output.outcome(true, format_args!("Changed {name}"))
    }
}
