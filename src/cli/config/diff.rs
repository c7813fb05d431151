//! `nacre config diff`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use similar::TextDiff;
use tonic::Code;

use super::Session;
use super::source::Source;
use crate::cli::client::{all, missing};
use crate::cli::print;
use crate::model::ConfigKey;
use crate::wire::typed as wire;

/// After this long a diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
const NOTHING: &str = "/dev/null";
const EXAMPLES: &str = "Examples:
  nacre config diff app.yaml                    the latest change
  nacre config diff app.yaml new.yaml           what `put` would change
  nacre config diff app.yaml --from 3 --to 12   two revisions";

/// Show a config's latest change, or compare it with a file or an earlier version
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The data id
    id: String,
    /// The new side, or - for standard input
    file: Option<PathBuf>,
    /// The old side [default: the version before the new side]
    #[arg(long, value_name = "REVISION")]
    from: Option<u64>,
    /// The new side [default: the latest version]
    #[arg(long, value_name = "REVISION", conflicts_with = "file")]
    to: Option<u64>,
}

/// A heading and a text.
type Side = (String, String);

impl Diff {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let key = session.scope.config(&self.id)?;
        let (old, new) = match &self.file {
            Some(file) => {
                let Source { name, text } = Source::read(file)?;
                (side(session, &key, self.from).await?, (name, text))
            }
            None => self.versions(session, &key).await?,
        };
        let diff = unified([&old.0, &new.0], [&old.1, &new.1]);
        if diff.is_empty() && !session.output.json {
            eprintln!("The contents are the same");
            return Ok(());
        }
        let result = json!({ "from": old.0, "to": new.0, "diff": diff });
        session.output.either(&result, || print::lines(diff.trim_end_matches('\n')).into())
    }

    async fn versions(&self, session: &mut Session, key: &ConfigKey) -> Result<(Side, Side)> {
        let history = all(session.client.history(wire::ConfigKey::from(key)).await).await?;
        let mut since = history.iter().skip_while(|it| self.to.is_some_and(|to| to != it.revision));
        let new = since.next().context("no such revision; `nacre config history` lists them")?;
        let old = match self.from.or(since.next().map(|version| version.revision)) {
            None if new.change == "created" => (NOTHING.to_owned(), String::new()),
            from => {
                let from = from.context("the version before it is no longer kept")?;
                side(session, key, Some(from)).await?
            }
        };
        Ok((old, side(session, key, Some(new.revision)).await?))
    }
}

async fn side(session: &mut Session, key: &ConfigKey, revision: Option<u64>) -> Result<Side> {
    let config = match session.get(key, revision).await {
        Err(status) if status.code() == Code::NotFound && revision.is_none() => Default::default(),
        found => found.map_err(missing)?,
    };
    let config = Some(config).filter(|it| it.version.iter().any(|it| it.change != "deleted"));
    let config = config.unwrap_or_default();
    Ok((heading(key, &config), config.content.unwrap_or_default()))
}

pub fn heading(key: &ConfigKey, config: &wire::Config) -> String {
    match &config.version {
        Some(version) => format!("{key} (revision {})", version.revision),
        None => NOTHING.to_owned(),
    }
}

/// Empty if the texts are the same.
pub fn unified([old_name, new_name]: [&str; 2], [old, new]: [&str; 2]) -> String {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    diff.unified_diff().header(old_name, new_name).to_string()
}
