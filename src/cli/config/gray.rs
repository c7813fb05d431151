//! `nacre config gray`.

use anyhow::{Result, ensure};

use super::Session;
use crate::cli::client::{all, refused};
use crate::cli::print::time;
use crate::wire::typed::gray::Rule;
use crate::wire::typed::{self as wire, GrayRequest, ListGraysRequest};

#[derive(clap::Subcommand)]
pub enum Gray {
    /// List the gray versions in the namespace
    List,
    /// Make a gray version the main one, for all clients
    Promote(Named),
    /// Drop a gray version. Its clients go back to the main one
    Stop(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// The data id
    id: String,
    /// As `gray list` shows it
    name: String,
}

impl Gray {
    pub(super) async fn run(self, session: &mut Session) -> Result<()> {
        let (Self::Promote(Named { id, name }) | Self::Stop(Named { id, name })) = &self else {
            return list(session).await;
        };
        let key = session.scope.config(id)?;
        let request = GrayRequest { key: Some((&key).into()), name: name.clone() };
        let (reply, verb) = match self {
            Self::Promote(_) => (session.client.promote_gray(request).await, "Promoted"),
            _ => (session.client.stop_gray(request).await, "Stopped"),
        };
        ensure!(
            reply.map_err(refused)?.get_ref().changed,
            "{key} has no gray version {name}; `nacre config gray list` shows them"
        );
        session.output.outcome(true, format_args!("{verb} the gray version {name} of {key}"))
    }
}

async fn list(session: &mut Session) -> Result<()> {
    let request = ListGraysRequest { namespace: session.scope.namespace.clone() };
    let mut grays = all(session.client.list_grays(request).await).await?;
    if let Some(group) = &session.scope.group {
        grays.retain(|config| config.key.iter().any(|key| key.group == *group));
    }
    session.output.list(&grays, ["GROUP", "DATA ID", "NAME", "CHANGED", "FOR"], |config| {
        let wire::Config { key, version, gray, .. } = config.clone();
        let (key, gray) = (key.unwrap_or_default(), gray.unwrap_or_default());
        let rule = gray.rule.map(|rule| match rule {
            Rule::Addresses(list) => list,
            Rule::Tag(tag) => format!("tag {tag}"),
            Rule::Label(rule) => format!("label {rule}"),
        });
        let changed = time(version.unwrap_or_default().time_ms);
        [key.group, key.data_id, gray.name, changed, rule.unwrap_or_default()]
    })
}
