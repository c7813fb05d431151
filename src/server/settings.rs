//! Settings: a flag beats its `NACRE_*` variable, which beats the file. `conf/nacre.toml` explains each.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use config::{Config, Environment, File, FileFormat};
use serde::{Deserialize, Serialize};

use crate::admin::backup::Schedule;
use crate::cluster::{LookupKind, PEER_PORT_OFFSET};
use crate::config::Retention;
use crate::model::{Limits, Secret};

pub const GRPC_PORT_OFFSET: u16 = 1000;
const VARIABLE_PREFIX: &str = "NACRE_";
/// Variables that are not settings of the server.
const OTHER_VARIABLES: [&str; 3] = ["config", "password", "from_password"];
/// The store takes no larger value.
const LARGEST_CONFIG: ByteSize = ByteSize::mib(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub data_dir: PathBuf,
    pub bind: IpAddr,
    pub port: u16,
    /// `None` follows `bind`; see `auth_is_on`.
    pub auth: Option<Switch>,
    pub admin_password: Option<Secret<String>>,
    #[serde(with = "humantime_serde")]
    pub token_ttl: Duration,
    pub audit_records: u64,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub tls_client_ca: Option<PathBuf>,
    pub trusted_proxies: List,
    pub allowed_hosts: List,
    pub log_level: LogLevel,
    pub log_format: LogFormat,
    pub max_config_size: ByteSize,
    pub max_metadata_size: ByteSize,
    pub max_connections: usize,
    pub max_per_connection: usize,
    pub max_pending_size: ByteSize,
    #[serde(with = "humantime_serde")]
    pub slow_client_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub health_check_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub health_check_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub override_lifetime: Duration,
    pub history_versions: u64,
    #[serde(with = "humantime_serde")]
    pub history_after_deletion: Duration,
    #[serde(with = "humantime_serde")]
    pub rewind_window: Duration,
    pub rewind_size: ByteSize,
    pub snapshot_after: ByteSize,
    #[serde(with = "humantime_serde")]
    pub scrub_period: Duration,
    pub backup_dir: Option<PathBuf>,
    #[serde(with = "humantime_serde")]
    pub backup_period: Duration,
    pub backup_keep: usize,
    pub dns_port: Option<std::num::NonZeroU16>,
    pub dns_namespaces: List,
    #[serde(with = "humantime_serde")]
    pub dns_ttl: Duration,
    pub webhook_urls: Secret<List>,
    pub webhook_secret: Option<Secret<String>>,
    pub members: List,
    pub cluster_conf: Option<PathBuf>,
    pub address_server: Option<String>,
    pub members_dns: Option<String>,
    pub lookup: Option<LookupKind>,
    pub cluster_size: Option<usize>,
    pub advertise: Option<String>,
    pub cluster_secret: Option<Secret<String>>,
}

impl Default for Settings {
    fn default() -> Self {
        let (limits, store) =
            (Limits::default(), nacre_storage::Options::new(PathBuf::from("data")));
        Self {
            data_dir: store.dir,
            bind: Ipv4Addr::LOCALHOST.into(),
            port: 8848,
            auth: None,
            admin_password: None,
            token_ttl: Duration::from_hours(5),
            audit_records: 200_000,
            tls_cert: None,
            tls_key: None,
            tls_client_ca: None,
            trusted_proxies: List::default(),
            allowed_hosts: List::default(),
            log_level: LogLevel::Info,
            log_format: LogFormat::Text,
            max_config_size: ByteSize(limits.config_bytes as u64),
            max_metadata_size: ByteSize(limits.metadata_bytes as u64),
            max_connections: 100_000,
            max_per_connection: limits.per_connection,
            max_pending_size: ByteSize(limits.pending_bytes as u64),
            slow_client_timeout: limits.slow_client,
            health_check_interval: Duration::from_secs(3),
            health_check_timeout: Duration::from_secs(1),
            override_lifetime: Duration::from_secs(60),
            history_versions: 100,
            history_after_deletion: Duration::from_hours(30 * 24),
            rewind_window: store.rewind_window,
            rewind_size: ByteSize(store.rewind_bytes),
            snapshot_after: ByteSize(store.snapshot_bytes),
            scrub_period: Duration::from_hours(24),
            backup_dir: None,
            backup_period: Duration::from_hours(24),
            backup_keep: 7,
            dns_port: None,
            dns_namespaces: List(vec![crate::model::DEFAULT_NAMESPACE.to_owned()]),
            dns_ttl: Duration::from_secs(1),
            webhook_urls: Secret(List::default()),
            webhook_secret: None,
            members: List::default(),
            cluster_conf: None,
            address_server: None,
            members_dns: None,
            lookup: None,
            cluster_size: None,
            advertise: None,
            cluster_secret: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// An array in the file, or text with commas anywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WrittenList")]
pub struct List(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of strings, or one string with commas")]
enum WrittenList {
    Items(Vec<String>),
    Text(String),
}

impl From<WrittenList> for List {
    fn from(written: WrittenList) -> Self {
        let text = match written {
            WrittenList::Items(items) => items.join(","),
            WrittenList::Text(text) => text,
        };
        Self(
            text.split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    }
}

impl Settings {
    /// `flags` serialises to the settings given on the command line. Also returns the variables that mean nothing.
    pub fn load(
        file: Option<&Path>,
        variables: impl IntoIterator<Item = (String, String)>,
        flags: &impl Serialize,
    ) -> Result<(Self, Vec<String>)> {
        let known = serde_json::to_value(Self::default())?;
        let (mut given, mut unknown) = (config::Map::new(), Vec::new());
        for (variable, value) in variables {
            let Some(name) = variable.strip_prefix(VARIABLE_PREFIX).map(str::to_lowercase) else {
                continue;
            };
            if value.is_empty()
                || is_from_kubernetes(&name, &value)
                || OTHER_VARIABLES.contains(&&*name)
            {
                continue;
            }
            match known.get(&name) {
                Some(_) => _ = given.insert(name, value),
                None => unknown.push(variable),
            }
        }

        let mut layers = Config::builder();
        if let Some(path) = file {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let file = File::from_str(text.trim_start_matches('\u{feff}'), FileFormat::Toml);
            // Read alone first, so that a fault in it is reported with its name.
            let alone = Config::builder()
                .add_source(file.clone())
                .build()
                .and_then(Config::try_deserialize::<Self>);
            alone
                .map_err(without_quoted_lines)
                .with_context(|| format!("bad settings in {}", path.display()))?;
            layers = layers.add_source(file);
        }
        let layers = layers
            .add_source(Environment::default().source(Some(given)))
            .add_source(Config::try_from(flags)?);
        let settings: Self = layers.build()?.try_deserialize().context("bad setting")?;
        settings.check()?;
        Ok((settings, unknown))
    }

    fn check(&self) -> Result<()> {
        self.dns_namespaces()?;
        self.webhooks()?;
        let highest_port = u16::MAX - PEER_PORT_OFFSET;
        ensure!(
            (1..=highest_port).contains(&self.port),
            "port must be 1 to {highest_port}: gRPC uses port + 1000"
        );
        self.check_security()?;
        ensure!(
            self.history_versions > 0,
            "history_versions must be 1 or more: the current version counts"
        );
        ensure!(
            self.max_config_size <= LARGEST_CONFIG,
            "max_config_size can be {LARGEST_CONFIG} at most"
        );
        ensure!(
            self.max_pending_size.0 / 2 >= self.max_config_size.0,
            "max_pending_size must be at least twice max_config_size"
        );
        ensure!(
            (1..=3600).contains(&self.slow_client_timeout.as_secs()),
            "slow_client_timeout must be 1s to 1h"
        );
        ensure!(
            [self.health_check_interval, self.health_check_timeout]
                .iter()
                .all(|time| (10..=3_600_000).contains(&time.as_millis())),
            "health_check_interval and health_check_timeout must be 10ms to 1h"
        );
        ensure!(self.backup_keep > 0, "backup_keep must be 1 or more");
        for (name, period) in
            [("backup_period", self.backup_period), ("scrub_period", self.scrub_period)]
        {
            ensure!(period >= Duration::from_secs(1), "{name} must be 1s or more");
        }
        Ok(())
    }

    pub fn http_address(&self) -> SocketAddr {
        (self.bind, self.port).into()
    }

    pub fn grpc_address(&self) -> SocketAddr {
        (self.bind, self.port + GRPC_PORT_OFFSET).into()
    }

    pub fn limits(&self) -> Limits {
        Limits {
            config_bytes: self.max_config_size.0 as usize,
            metadata_bytes: self.max_metadata_size.0 as usize,
            pending_bytes: self.max_pending_size.0 as usize,
            per_connection: self.max_per_connection,
            slow_client: self.slow_client_timeout,
        }
    }

    pub fn naming(&self) -> crate::naming::Timing {
        crate::naming::Timing {
            check_interval: self.health_check_interval,
            check_timeout: self.health_check_timeout,
            overlay_lifetime: self.override_lifetime,
        }
    }

    pub fn retention(&self) -> Retention {
        Retention { versions: self.history_versions, after_deletion: self.history_after_deletion }
    }

    pub fn backup_schedule(&self) -> Option<Schedule> {
        Some(Schedule {
            dir: self.backup_dir.clone()?,
            period: self.backup_period,
            keep: self.backup_keep,
        })
    }

    pub fn store(&self) -> nacre_storage::Options {
        let mut options = nacre_storage::Options::new(self.data_dir.clone());
        (options.rewind_window, options.rewind_bytes) = (self.rewind_window, self.rewind_size.0);
        options.snapshot_bytes = self.snapshot_after.0;
        options
    }
}

/// The parser shows the line that it could not read, which may hold a secret. Its number is enough.
fn without_quoted_lines(error: config::ConfigError) -> anyhow::Error {
    let is_quoted =
        |line: &str| line.trim_start_matches(|c| matches!(c, ' ' | '0'..='9')).starts_with('|');
    let text = error.to_string();
    anyhow::Error::msg(text.lines().filter(|line| !is_quoted(line)).collect::<Vec<_>>().join(": "))
}

/// Kubernetes describes each Service to every pod in variables named after it, and ours may well be called `nacre`.
fn is_from_kubernetes(name: &str, value: &str) -> bool {
    let is_link = value.starts_with("tcp://") || value.starts_with("udp://");
    is_link || name.starts_with("port_") || name.starts_with("service_")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn load(
        file: &str,
        variables: &[(&str, &str)],
        flags: &[(&str, &str)],
    ) -> Result<(Settings, Vec<String>)> {
        let path = tempfile::NamedTempFile::new()?.into_temp_path();
        std::fs::write(&path, file)?;
        let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        Settings::load(Some(&path), variables, &BTreeMap::from_iter(flags.iter().copied()))
    }

    #[test]
    fn a_flag_beats_a_variable_which_beats_the_file() {
        let file = "\u{feff}port = 1\r\nhistory_versions = 1\r\nmax_config_size = \"1 MiB\"\r\n";
        let variables =
            [("NACRE_PORT", "2"), ("NACRE_HISTORY_VERSIONS", "2"), ("NACRE_ALLOWED_HOSTS", "a, b")];
        let (settings, _) = load(file, &variables, &[("port", "3")]).unwrap();
        assert_eq!(
            (settings.port, settings.history_versions, settings.limits().config_bytes),
            (3, 2, 1 << 20)
        );
        assert_eq!(settings.allowed_hosts.0, ["a", "b"]);
    }

    #[test]
    fn an_unknown_key_is_an_error_and_an_unknown_variable_is_reported() {
        assert!(format!("{:#}", load("prot = 1", &[], &[]).unwrap_err()).contains("prot"));
        let variables = [
            ("NACRE_PROT", "1"),
            ("NACRE_PORT", "tcp://127.0.0.1:8848"),
            ("NACRE_SERVICE_HOST", "x"),
        ];
        assert_eq!(
            load("", &variables, &[]).unwrap(),
            (Settings::default(), vec!["NACRE_PROT".to_owned()])
        );
    }

    /// In the sample, `#name = value` is a default, and `# name = value` an example for a setting that has none.
    #[test]
    fn the_sample_file_shows_every_setting_with_its_default() {
        let sample = include_str!("../../conf/nacre.toml");
        let defaults = sample
            .lines()
            .filter_map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')));
        let defaults = defaults.collect::<Vec<_>>().join("\n");
        assert_eq!(load(&defaults, &[], &[]).unwrap().0, Settings::default());
        for (name, default) in
            serde_json::to_value(Settings::default()).unwrap().as_object().unwrap()
        {
            let line = format!("\n#{}{name} = ", if default.is_null() { " " } else { "" });
            assert!(sample.contains(&line), "conf/nacre.toml lacks {name}");
        }
    }
}
