//! DNS over UDP and TCP: the healthy instances of a service, for programs that have no SDK.

mod answer;
mod names;
mod records;
mod targets;

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UdpSocket;
use tokio::time::timeout;

use super::App;
use crate::model::Namespace;
use names::Names;
use records::Transport;

pub struct Dns {
    app: Arc<App>,
    names: Arc<Names>,
    ttl_seconds: u32,
}

impl Dns {
    /// DNS has no login, so it shows `namespaces` to anyone and the others to nobody.
    pub fn new(app: Arc<App>, namespaces: Vec<Namespace>, ttl_seconds: u32) -> Self {
        let names = Arc::new(Names::new(namespaces));
        let index = names.clone();
        app.naming.observe(move |key, presence| index.follow(key, presence));
        Self { app, names, ttl_seconds }
    }

    pub async fn serve_udp(&self, socket: &UdpSocket) {
        let (mut query, mut reply) = (vec![0; 4096], Vec::new());
        loop {
            let exchange = async {
                let (length, peer) = socket.recv_from(&mut query).await?;
                if self.answer(&query[..length], Transport::Udp, &mut reply) {
                    socket.send_to(&reply, peer).await?;
                }
                io::Result::Ok(())
            };
            exchange
                .await
                .unwrap_or_else(|error| tracing::debug!(%error, "a DNS datagram was lost"));
        }
    }

    pub async fn serve_tcp(
        &self,
        mut socket: impl AsyncRead + AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut query, mut reply) = (Vec::new(), Vec::new());
        loop {
            let receive = async {
                query.resize(socket.read_u16().await?.into(), 0);
                socket.read_exact(&mut query).await
            };
            let receive = timeout(self.app.limits.slow_client, receive);
            let Some(received) = self.app.stopping.run_until_cancelled(receive).await else {
                return Ok(());
            };
            received??;
            if self.answer(&query, Transport::Tcp, &mut reply) {
                socket
                    .write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat())
                    .await?;
            }
        }
    }
}
