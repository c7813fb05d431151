//! `nacre config put`.

use std::path::PathBuf;

use anyhow::Result;
use tonic::Code;

use super::Session;
use super::source::Source;
use crate::cli::client::refused;
use crate::wire::typed::gray::Rule;
use crate::wire::typed::{Attributes, Config, Gray, PublishRequest};

const EXAMPLES: &str = "Examples:
  nacre config put app.yaml app.yaml --note 'raise the pool size'
  echo 'debug=true' | nacre config put app.properties -
  nacre config put app.yaml trial.yaml --gray-ips 10.0.0.5,10.0.0.6";

/// Publish a file as a config, after checking its syntax. Attributes that are not given stay
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Put {
    /// The data id
    id: String,
    /// The content, or - for standard input
    file: PathBuf,
    /// The type [default: the config's own, or else inferred from the name]
    #[arg(long = "type", value_name = "TYPE", value_parser = ["text", "json", "xml", "yaml", "html", "properties", "toml"])]
    kind: Option<String>,
    /// Publish it even if its syntax is broken
    #[arg(long)]
    force: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// What the config is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The application that it belongs to
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// Tags to find it by, with commas between them
    #[arg(long, value_delimiter = ',')]
    tags: Option<Vec<String>>,
    /// Only if the config is still at this revision; 0 means only if it is new
    #[arg(long, value_name = "REVISION")]
    if_revision: Option<u64>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Target {
    /// Make it a gray version, for the clients at these addresses
    #[arg(long, value_name = "IP,IP")]
    gray_ips: Option<String>,
    /// Make it a gray version, for the clients with this tag
    #[arg(long, value_name = "TAG")]
    gray_tag: Option<String>,
    /// Make it a gray version, for the clients with this label
    #[arg(long, value_name = "LABEL=VALUE")]
    gray_label: Option<String>,
}

impl Target {
    fn gray(self) -> Option<Gray> {
        let rule = (self.gray_ips.map(Rule::Addresses))
            .or(self.gray_tag.map(Rule::Tag))
            .or(self.gray_label.map(Rule::Label))?;
        Some(Gray { name: String::new(), rule: Some(rule) })
    }
}

impl Put {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let (key, source) = (session.scope.config(&self.id)?, Source::read(&self.file)?);
        let present = match session.get(&key, None).await {
            Ok(present) => present,
            // A permission to write does not include reading.
            Err(status) if matches!(status.code(), Code::NotFound | Code::PermissionDenied) => {
                Config::default()
            }
            Err(status) => return Err(refused(status)),
        };
        let kept = source.attributes(&key, &present);
        let attributes = Attributes {
            r#type: self.kind.unwrap_or(kept.r#type),
            description: self.description.unwrap_or(kept.description),
            app: self.app.unwrap_or(kept.app),
            tags: self.tags.unwrap_or(kept.tags),
            ..kept
        };
        source.check(&attributes.r#type, self.force)?;

        let gray = self.target.gray();
        let what =
            if gray.is_some() { format!("a gray version of {key}") } else { key.to_string() };
        let request = PublishRequest {
            key: Some((&key).into()),
            content: source.text,
            attributes: Some(attributes),
            expected_revision: self.if_revision,
            note: self.note.unwrap_or_default(),
            gray,
        };
        match session.client.publish(request).await.map_err(refused)?.get_ref().changed {
            true => session.output.outcome(true, format_args!("Published {what}")),
            false => session.output.outcome(false, format_args!("No change to {what}")),
        }
    }
}
