//! `nacre serve`.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::server::settings::{LogFormat, Settings, Switch};
use crate::server::{self, logging};

const EXAMPLES: &str = "Examples:
  nacre serve
  nacre serve --bind 0.0.0.0 --data-dir /var/lib/nacre
  NACRE_CLUSTER_SECRET=... nacre serve --config nacre.toml --members 10.0.0.1,10.0.0.2,10.0.0.3";

/// Run the server
///
/// A flag beats its NACRE_* variable, which beats the settings file. conf/nacre.toml lists every setting.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// A TOML file of settings
    #[arg(long, value_name = "FILE", env = "NACRE_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// Each field has the name of its setting.
#[derive(clap::Args, Serialize)]
struct Flags {
    /// Where the data lives [default: data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    bind: Option<IpAddr>,
    /// The HTTP port; gRPC uses this + 1000 [default: 8848]
    #[arg(long)]
    port: Option<u16>,
    /// Serve DNS on this port, for UDP and TCP
    #[arg(long, value_name = "PORT")]
    dns_port: Option<std::num::NonZeroU16>,
    /// Whether clients must log in [default: off on a loopback address, on on any other]
    #[arg(long)]
    auth: Option<Switch>,
    /// Join a cluster of these nodes, each with its HTTP port; needs NACRE_CLUSTER_SECRET
    #[arg(long, value_name = "A,B,C", group = "lookups")]
    members: Option<String>,
    /// Or take the members from a file, which is watched
    #[arg(long, value_name = "FILE", group = "lookups")]
    cluster_conf: Option<PathBuf>,
    /// Or from an address server
    #[arg(long, value_name = "URL", group = "lookups")]
    address_server: Option<String>,
    /// Or from the addresses of a DNS name
    #[arg(long, value_name = "NAME", group = "lookups")]
    members_dns: Option<String>,
    /// The fewest nodes that may found a cluster [default: the length of the list]
    #[arg(long, value_name = "N")]
    cluster_size: Option<usize>,
    /// This node's entry in the list, if it cannot reach itself there
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        let mut flags = serde_json::to_value(&self.flags)?;
        flags
            .as_object_mut()
            .into_iter()
            .for_each(|flags| flags.retain(|_, value| !value.is_null()));
        let (settings, unknown) = Settings::load(self.config.as_deref(), variables, &flags)?;
        let format = settings.log_format;
        logging::start(settings.log_level, format);
        for variable in unknown {
            tracing::warn!("{variable} is not a setting, and is ignored");
        }
        let result = server::run(&settings);
        logging::finish();
        if let (Err(error), LogFormat::Json) = (&result, format) {
            // The line that a log's reader needs most must be JSON too.
            tracing::error!("{error:#}");
            std::process::exit(1);
        }
        result
    }
}
