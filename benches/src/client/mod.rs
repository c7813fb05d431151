//! Clients that send what the Java client sends: 2.5 over gRPC, 1.4 over HTTP.

pub mod check;
pub mod data;
pub mod grpc;
pub mod grpc_calls;
pub mod http;
pub mod http_calls;
mod wire;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpStream;

pub const GRPC_PORT_OFFSET: u16 = 1000;

/// A server's HTTP address. Only a loopback one can be made, so no load leaves this machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address(SocketAddr);

impl Address {
    pub fn new(http: SocketAddr) -> Result<Self> {
        ensure!(http.ip().is_loopback(), "{} is not a loopback address", http.ip());
        ensure!(
            http.port() <= u16::MAX - GRPC_PORT_OFFSET,
            "port {} leaves no room for the gRPC port",
            http.port()
        );
        Ok(Self(http))
    }

    pub fn ip(self) -> IpAddr {
        self.0.ip()
    }

    pub fn port(self) -> u16 {
        self.0.port()
    }

    pub fn grpc(self) -> SocketAddr {
        SocketAddr::new(self.ip(), self.port() + GRPC_PORT_OFFSET)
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
        self.0.fmt(formatter)
    }
}

async fn dial(address: SocketAddr) -> Result<TcpStream> {
    let socket =
        TcpStream::connect(address).await.with_context(|| format!("connecting to {address}"))?;
    socket.set_nodelay(true)?;
    // Thousands of sockets left in TIME_WAIT would use up the ports that the next run needs.
    socket.set_zero_linger()?;
    Ok(socket)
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
