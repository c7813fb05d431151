//! Clients that send what the Java client sends: 2.5 over gRPC, 1.4 over HTTP.

pub mod changing;
pub mod check;
pub mod data;
pub mod dns;
pub mod grpc;
pub mod grpc_calls;
pub mod http;
pub mod http_calls;
pub mod tls;
pub mod wire;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub const GRPC_PORT_OFFSET: u16 = 1000;
pub const PEER_PORT_OFFSET: u16 = 1001;
pub const DNS_PORT_OFFSET: u16 = 2000;

/// A server's HTTP address, and what it asks of clients. Only a loopback one can be made, so no load leaves this
/// machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    http: SocketAddr,
    pub tls: bool,
    /// Sent with every request.
    pub token: Option<&'static str>,
}

impl Address {
    pub fn new(http: SocketAddr) -> Result<Self> {
        ensure!(http.ip().is_loopback(), "{} is not a loopback address", http.ip());
        ensure!(
            http.port() <= u16::MAX - GRPC_PORT_OFFSET,
            "port {} leaves no room for the gRPC port",
            http.port()
        );
        Ok(Self { http, tls: false, token: None })
    }

    pub fn ip(self) -> IpAddr {
        self.http.ip()
    }

    /// A lone node leaves its peer port free.
    pub fn webhook(self) -> SocketAddr {
        SocketAddr::new(self.ip(), self.port() + PEER_PORT_OFFSET)
    }

    pub fn port(self) -> u16 {
        self.http.port()
    }

    pub fn grpc(self) -> SocketAddr {
        SocketAddr::new(self.ip(), self.port() + GRPC_PORT_OFFSET)
    }

    /// Of a Nacre that was started here with DNS.
    pub fn dns(self) -> SocketAddr {
        SocketAddr::new(self.ip(), self.port() + DNS_PORT_OFFSET)
    }
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let address = match text.strip_prefix("localhost:") {
            Some(port) => port.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()),
            None => text.parse().ok(),
        };
        Self::new(
            address.context("expected a loopback address and a port, such as 127.0.0.1:8848")?,
        )
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.http.fmt(formatter)
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

async fn dial(address: SocketAddr, tls: bool) -> Result<Box<dyn Stream>> {
    let socket =
        TcpStream::connect(address).await.with_context(|| format!("connecting to {address}"))?;
    socket.set_nodelay(true)?;
    // Thousands of sockets left in TIME_WAIT would use up the ports that the next run needs.
    socket.set_zero_linger()?;
    Ok(if tls { Box::new(tls::connect(address.ip(), socket).await?) } else { Box::new(socket) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_parse() {
        for text in ["127.0.0.1:8848", "127.0.0.3:8848", "localhost:8848", "[::1]:8848"] {
            assert_eq!(text.parse::<Address>().unwrap().grpc().port(), 9848, "{text}");
        }
        for text in [
            "192.0.2.1:8848",
            "0.0.0.0:8848",
            "[::]:8848",
            "nacos.invalid:8848",
            "127.0.0.1",
            "[::1]:65000",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
