//! Opens the DNS port.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::UdpSocket;

use super::door::Door;
use super::listen::Port;
use super::settings::Settings;
use crate::api::App;
use crate::api::dns::Dns;
use crate::model::Namespace;

impl Settings {
    pub(super) fn dns_namespaces(&self) -> Result<Vec<Namespace>> {
        self.dns_namespaces
            .0
            .iter()
            .map(|name| Namespace::new(name).context("bad dns_namespaces"))
            .collect()
    }
}

pub async fn open(settings: &Settings, app: &Arc<App>, door: &Door) -> Result<()> {
    let Some(port) = settings.dns_port else { return Ok(()) };
    let address = SocketAddr::new(settings.bind, port.get());
    let unusable = || format!("cannot serve DNS on {address}; see --dns-port");
    let socket = Arc::new(UdpSocket::bind(address).await.with_context(unusable)?);
    let dns = Arc::new(Dns::new(
        app.clone(),
        settings.dns_namespaces()?,
        settings.dns_ttl.as_secs().try_into()?,
    ));
    for _ in 0..tokio::runtime::Handle::current().metrics().num_workers() {
        let (dns, socket) = (dns.clone(), socket.clone());
        door.tasks.spawn(
            door.stopping
                .clone()
                .run_until_cancelled_owned(async move { dns.serve_udp(&socket).await }),
        );
    }
    let serve = move |socket, _, refusal: Option<_>| {
        let dns = dns.clone();
        async move { if refusal.is_none() { dns.serve_tcp(socket).await } else { Ok(()) } }
    };
    Port::bind(address).and_then(|port| port.open(door, serve)).with_context(unusable)?;
    tracing::info!("DNS for the zone nacos. is on {address}");
    Ok(())
}
