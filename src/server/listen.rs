//! Listening sockets and their accept loops.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpSocket, TcpStream};

use super::door::{Door, MORE_FILES};
use crate::model::Error;

/// After a restart every client returns at once.
const BACKLOG: u32 = 16_384;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// A port that is ours but refuses connections, so that clients try another node until this one can serve.
pub struct Port {
    socket: TcpSocket,
    address: SocketAddr,
}

impl Port {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            io::Result::Ok(Self { socket, address })
        };
        bind().with_context(|| cannot_listen(address))
    }

    /// Serves each connection that `door` lets in, until the server stops. `serve` may be given a refusal to answer with.
    pub fn open<F>(
        self,
        door: &Door,
        serve: impl Fn(TcpStream, SocketAddr, Option<Arc<Error>>) -> F + Send + 'static,
    ) -> Result<()>
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let Self { socket, address } = self;
        // The kernel then drops a client that has vanished or stopped reading. Accepted sockets inherit both options.
        socket.set_keepalive(true)?;
        #[cfg(target_os = "linux")]
        rustix::net::sockopt::set_tcp_user_timeout(&socket, door.slow_client.as_millis() as u32)?;
        let listener = socket.listen(BACKLOG).with_context(|| cannot_listen(address))?;
        let door = door.clone();
        door.tasks.clone().spawn(async move {
            while let Some(accepted) = door.stopping.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((socket, peer)) => door.admit(peer, |refusal| serve(socket, peer, refusal)),
                    Err(error) => {
                        tracing::warn!(%address, %error, "cannot accept a connection; {MORE_FILES}");
                        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    }
                }
            }
        });
        Ok(())
    }
}

fn cannot_listen(address: SocketAddr) -> String {
    format!("cannot listen on {address}; --port moves both HTTP and gRPC")
}
