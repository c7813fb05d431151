//! How the ephemeral side of the registry starts and stops.

use std::future::ready;
use std::path::Path;

use super::Naming;
use super::beats::Forwarded;
use super::distro::Distro;
use super::lookups::WhoSubscribes;
use crate::model::{Error, Result};

impl Naming {
    /// Returns once the instances of the note in `dir`, and those that the peers know, are listed here.
    pub async fn load(&self, dir: &Path) -> Result<()> {
        self.cluster.answer_with(&self.registry, |registry, Forwarded(key, write)| {
            ready(registry.write(&key, write))
        });
        self.cluster.answer_with(&self.registry, |registry, WhoSubscribes(key)| {
            ready(registry.subscribers(&key))
        });
        let (distro, loaded) = Distro::start(self.registry.clone(), self.cluster.clone(), dir)?;
        *self.distro.lock() = Some(distro);
        loaded.await.map_err(|_| Error::internal("loading the ephemeral instances broke off"))
    }

    /// Completes the note.
    pub async fn stop(&self) -> Result<()> {
        let Some(distro) = self.distro.lock().take() else { return Ok(()) };
        tokio::task::spawn_blocking(move || distro.stop()).await.map_err(Error::internal)
    }
}
