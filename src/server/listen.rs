//! Listening sockets and their accept loops.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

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

    /// Serves each connection in a task of `tasks`, until `stopping`.
    pub fn open<F>(
        self,
        tasks: &TaskTracker,
        stopping: &CancellationToken,
        serve: impl Fn(TcpStream, SocketAddr) -> F + Send + 'static,
    ) -> Result<()>
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let Self { socket, address } = self;
        let listener = socket.listen(BACKLOG).with_context(|| cannot_listen(address))?;
        let (connections, stopping) = (tasks.clone(), stopping.clone());
        tasks.spawn(async move {
            while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((socket, peer)) => {
                        connections.spawn(futures_util::FutureExt::map(
                            serve(socket, peer),
                            move |result| {
                                result.unwrap_or_else(
                                    |error| tracing::debug!(%peer, %error, "a connection broke"),
                                );
                            },
                        ));
                    }
                    Err(error) => {
                        tracing::warn!(%address, %error, "cannot accept a connection");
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

/// Each client holds a socket or two, and the usual soft limit of 1024 files would turn most of them away.
pub fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
