//! The settings of a cluster, and the fresh start of a member that cannot go on under its id.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::runtime::{Builder, Runtime};

use super::settings::Settings;
use crate::cluster::{Address, Lookup, Peering, Removed, Setup, parse_list, set_aside};

const SHORTEST_SECRET: usize = 32;
/// For work that blocks, such as a snapshot, to let go of the folder.
const RELEASE_PATIENCE: Duration = Duration::from_secs(30);

/// Serves until SIGTERM or SIGINT, or until the store fails.
pub fn run(settings: &Settings) -> Result<()> {
    let has_peers = matches!(settings.cluster()?, Setup::Peers(_));
    loop {
        let runtime = runtime()?;
        let result = runtime.block_on(super::serve(settings));
        let Some(cause) = result.as_ref().err().filter(|_| has_peers).and_then(spent_id) else {
            // A snapshot or a rebuild in progress is not worth waiting for: the next start does it again.
            runtime.shutdown_background();
            return result;
        };
        tracing::warn!("{cause}");
        runtime.shutdown_timeout(RELEASE_PATIENCE);
        let dir = &settings.data_dir;
        set_aside(dir)
            .with_context(|| format!("cannot set the data in {} aside", dir.display()))?;
    }
}

/// With one core there is no work to share out, and being ready to costs a small request nearly a tenth more.
fn runtime() -> std::io::Result<Runtime> {
    let has_one_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    if has_one_core { Builder::new_current_thread().enable_all().build() } else { Runtime::new() }
}

/// The reason, if `error` means that the node must never vote under its id again.
fn spent_id(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref() {
        Some(nacre_storage::Error::Lost(damage)) => Some(damage.to_string()),
        _ => error.downcast_ref().map(Removed::to_string),
    }
}

impl Settings {
    pub fn cluster(&self) -> Result<Setup> {
        let advertise = self.advertise.as_ref().map(|text| Address::parse(text.trim(), self.port));
        let advertise = advertise.transpose().map_err(|why| anyhow!("bad advertise: {why}"))?;
        let lookups = self.lookups()?;
        let lookup = match (self.lookup, &lookups[..]) {
            (None, []) => {
                ensure!(
                    self.cluster_size.is_none_or(|size| size == 1),
                    "cluster_size needs a lookup, such as --members"
                );
                let bound =
                    (!self.bind.is_unspecified()).then(|| Address::new(self.bind, self.port));
                return Ok(Setup::Standalone(advertise.or(bound)));
            }
            (None, [only]) => only,
            (None, _) => bail!(
                "more than one of members, cluster_conf, address_server and members_dns is set; name the one to start \
                 with in the setting `lookup`"
            ),
            (Some(kind), all) => all
                .iter()
                .find(|lookup| lookup.kind() == kind)
                .context("`lookup` names a setting that has no value")?,
        };
        ensure!(
            self.members_dns.is_none() || self.cluster_size.is_some(),
            "members_dns needs --cluster-size, since DNS cannot tell when it has listed every founder"
        );
        ensure!(self.cluster_size != Some(0), "cluster_size must be 1 or more");
        let secret = self.cluster_secret.as_ref().map_or("", |secret| secret.0.trim());
        ensure!(
            secret.chars().count() >= SHORTEST_SECRET,
            "a cluster needs NACRE_CLUSTER_SECRET: {SHORTEST_SECRET} characters or more, the same on every node. \
             `openssl rand -hex 32` makes one"
        );
        ensure!(
            !self.auth_is_on() || self.admin_password.is_some(),
            "a cluster with authentication on needs NACRE_ADMIN_PASSWORD, the same on every node"
        );
        Ok(Setup::Peers(Box::new(Peering {
            secret: secret.to_owned(),
            lookup: lookup.clone(),
            lookups,
            size: self.cluster_size.unwrap_or(1),
            bind: self.bind,
            port: self.port,
            advertise,
            auth: self.auth_is_on(),
            data_dir: self.data_dir.clone(),
        })))
    }

    fn lookups(&self) -> Result<Vec<Lookup>> {
        let mut lookups = Vec::new();
        if !self.members.0.is_empty() {
            let list = parse_list(self.members.0.join(",").as_bytes(), self.port);
            lookups.push(Lookup::List(list.map_err(|why| anyhow!("bad members: {why}"))?));
        }
        lookups.extend(self.cluster_conf.clone().map(Lookup::File));
        if let Some(text) = &self.address_server {
            let url = text
                .trim()
                .parse::<http::Uri>()
                .ok()
                .filter(|url| url.scheme_str() == Some("http"));
            let url = url.context(
                "address_server must be a URL such as http://10.0.0.9:8080/nacos/serverlist",
            )?;
            lookups.push(Lookup::AddressServer(url));
        }
        if let Some(text) = &self.members_dns {
            let name = Address::parse(text.trim(), self.port);
            lookups.push(Lookup::Dns(name.map_err(|why| anyhow!("bad members_dns: {why}"))?));
        }
        Ok(lookups)
    }
}
