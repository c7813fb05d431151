//! Channels to other nodes.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::select_ok;
use http::Uri;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::transport::{Channel, Endpoint};

use super::{CONNECTION_WINDOW_BYTES, PING_PATIENCE, PING_PERIOD, STREAM_WINDOW_BYTES};
use crate::cluster::{Address, RunId};

const PATIENCE: Duration = Duration::from_secs(2);

/// Each completes a sentence that begins with the address.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DialError {
    #[error("refuses connections to its peer port")]
    Closed,
    #[error("has a different cluster secret")]
    Stranger,
    #[error("has restarted")]
    NewRun,
    #[error("does not answer")]
    Silent,
    #[error("cannot be reached: {0}")]
    Other(String),
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Stranger,
            _ if error.kind() == io::ErrorKind::ConnectionRefused => Self::Closed,
            _ => Self::Other(error.to_string()),
        }
    }
}

#[derive(Clone)]
pub struct Dialer {
    pub tls: TlsConnector,
    /// Calls leave from the address that the node listens on, which is the one that firewalls know.
    pub bind: IpAddr,
}

impl Dialer {
    /// The channel connects when it is used, and again after a break, but only ever to the run of
    /// the node that it reached first.
    pub fn channel(&self, address: &Address) -> Channel {
        let target = Arc::new((self.clone(), address.clone(), OnceLock::new()));
        let connect = move |_: Uri| {
            let target = target.clone();
            async move {
                let (dialer, address, first_run) = &*target;
                let connected = timeout(PATIENCE, dialer.connect(address)).await;
                let (stream, run) = connected.map_err(|_| DialError::Silent)??;
                let is_same = *first_run.get_or_init(|| run) == run;
                if is_same { Ok(TokioIo::new(stream)) } else { Err(DialError::NewRun) }
            }
        };
        Endpoint::from_static("http://nacre")
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .http2_keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_PATIENCE)
            .keep_alive_while_idle(true)
            .connect_with_connector_lazy(tower::service_fn(connect))
    }

    async fn connect(&self, address: &Address) -> io::Result<(TlsStream<TcpStream>, RunId)> {
        let targets = lookup_host((&*address.host, address.peer_port())).await?;
        let attempts: Vec<_> = targets.map(|target| Box::pin(self.open(target))).collect();
        if attempts.is_empty() {
            return Err(io::Error::other("its name has no address"));
        }
        let (socket, _) = select_ok(attempts).await?;
        let name = ServerName::from(socket.peer_addr()?.ip());
        let mut stream = self.tls.connect(name, socket).await?;
        let run = stream.read_u64().await?;
        Ok((stream, run))
    }

    async fn open(&self, target: SocketAddr) -> io::Result<TcpStream> {
        let socket = if target.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_nodelay(true)?;
        if !self.bind.is_unspecified() && self.bind.is_ipv4() == target.is_ipv4() {
            socket.bind((self.bind, 0).into())?;
        }
        socket.connect(target).await
    }
}
