//! Starts the webhooks that the settings ask for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;
use tokio_util::task::TaskTracker;

use super::chores::every;
use super::settings::Settings;
use crate::admin::webhooks::Webhooks;
use crate::api::App;
use crate::state::State;

const SHORTEST_SECRET: usize = 16;

impl Settings {
    /// The URLs and the secret, if there is a URL. An error gives a URL's number, since it may hold a token.
    pub(super) fn webhooks(&self) -> Result<Option<(Vec<Url>, &str)>> {
        let parse = |(number, text): (usize, &String)| {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.with_context(|| {
                format!("entry {number} of webhook_urls is not an http:// or https:// URL")
            })
        };
        let urls: Vec<Url> = (1..).zip(&self.webhook_urls.0.0).map(parse).collect::<Result<_>>()?;
        if urls.is_empty() {
            return Ok(None);
        }
        let secret =
            self.webhook_secret.as_ref().filter(|secret| secret.0.len() >= SHORTEST_SECRET);
        let secret = secret.with_context(|| {
            format!("webhook_urls needs a webhook_secret of {SHORTEST_SECRET} characters or more")
        })?;
        Ok(Some((urls, &secret.0)))
    }
}

pub fn start(
    settings: &Settings,
    state: &Arc<State>,
    app: &Arc<App>,
    tasks: &TaskTracker,
) -> Result<()> {
    let Some((urls, secret)) = settings.webhooks()? else { return Ok(()) };
    let hooks = Webhooks::start(urls, secret, state, &app.naming, app.cluster.clone())?;
    every(app, tasks, "checking services for webhooks", Duration::from_secs(1), move |app| {
        std::future::ready(hooks.check_services(&app.naming))
    });
    Ok(())
}
