//! `nacre config get`, `list`, `history` and `watch`.

use std::io::{Write, stdout};

use anyhow::Result;

use super::{Session, Wanted};
use crate::cli::client::{all, keep_following, missing};
use crate::cli::print::time;
use crate::wire::typed::watch_configs_request::Watched;
use crate::wire::typed::{
    Config, ConfigKey, GetConfigRequest, ListConfigsRequest, Version, WatchConfigsRequest,
};

/// Print a config's content, byte for byte
#[derive(clap::Args)]
pub struct Get {
    /// The data id
    id: String,
    /// That of an earlier version
    #[arg(long)]
    revision: Option<u64>,
    /// That of a gray version
    #[arg(long, value_name = "NAME", conflicts_with = "revision")]
    gray: Option<String>,
}

/// List configs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nacre config list 'cart*.yaml' --containing jdbc:mysql")]
pub struct List {
    #[command(flatten)]
    choice: Choice,
    /// The deleted ones that can still be brought back, instead
    #[arg(long)]
    deleted: bool,
}

#[derive(clap::Args)]
pub struct Choice {
    /// Only these data ids, with * for any text
    pattern: Option<String>,
    /// Only those whose content holds this
    #[arg(long, value_name = "TEXT")]
    containing: Option<String>,
    /// Only those with any of these tags
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
}

impl Choice {
    pub(super) fn request(self, session: &Session) -> ListConfigsRequest {
        ListConfigsRequest {
            namespace: session.scope.namespace.clone(),
            group: session.scope.group.clone().unwrap_or_default(),
            data_id: self.pattern.unwrap_or_default(),
            containing: self.containing.unwrap_or_default(),
            tags: self.tags,
            deleted: false,
        }
    }
}

impl Get {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let key = Some((&session.scope.config(&self.id)?).into());
        let wanted = self.revision.map(Wanted::Revision).or(self.gray.map(Wanted::Gray));
        let request = GetConfigRequest { key, version: wanted.or(Some(Wanted::Main(true))) };
        let config = session.client.get(request).await.map_err(missing)?.into_inner();
        if session.output.json {
            return session.output.either(&config, String::new);
        }
        let mut out = stdout().lock();
        out.write_all(config.content().as_bytes())?;
        Ok(out.flush()?)
    }
}

impl List {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let request = ListConfigsRequest { deleted: self.deleted, ..self.choice.request(session) };
        let configs = all(session.client.list(request).await).await?;
        if configs.is_empty() {
            session.scope.warn_if_unknown(session.connection.clone()).await?;
        }
        let headings = ["GROUP", "DATA ID", "TYPE", "BYTES", "REVISION", "CHANGED"];
        session.output.list(&configs, headings, |config| {
            let ConfigKey { group, data_id, .. } = config.key.clone().unwrap_or_default();
            let Version { attributes, bytes, revision, time_ms, .. } =
                config.version.clone().unwrap_or_default();
            let kind = attributes.unwrap_or_default().r#type;
            [group, data_id, kind, bytes.to_string(), revision.to_string(), time(time_ms)]
        })
    }
}

pub(super) async fn history(session: &mut Session, id: &str) -> Result<()> {
    let key = ConfigKey::from(&session.scope.config(id)?);
    let versions = all(session.client.history(key).await).await?;
    let headings = ["REVISION", "CHANGE", "TIME", "USER", "FROM", "BYTES", "NOTE"];
    session.output.list(&versions, headings, |version| {
        let Version { revision, change, time_ms, user, ip, bytes, note, .. } = version.clone();
        [revision.to_string(), change, time(time_ms), user, ip, bytes.to_string(), note]
    })
}

/// Headings go to standard error, so that standard output carries contents alone.
pub(super) async fn watch(session: &mut Session, id: &str) -> Result<()> {
    let (key, output) = (session.scope.config(id)?, session.output);
    let configs = vec![Watched { key: Some((&key).into()), md5: String::new() }];
    let request = WatchConfigsRequest { configs, audience: None, main: true };
    let mut shown = None;
    keep_following(
        async || session.client.watch(request.clone()).await,
        |config: Config| {
            // Each new connection starts with the present version.
            let revision = config.version.as_ref().map(|version| version.revision);
            if shown.replace(revision) == Some(revision) {
                return Ok(());
            }
            if !output.json {
                let Some(Version { revision, time_ms, .. }) = config.version else {
                    eprintln!("{key} does not exist");
                    return Ok(());
                };
                eprintln!("{key} at revision {revision}, of {}:", time(time_ms));
            }
            let content = config.content();
            output.either(&config, || content.strip_suffix('\n').unwrap_or(content).to_owned())
        },
    )
    .await
}
