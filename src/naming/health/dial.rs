//! Finds and opens the sockets of probes, within this node's means.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;

use super::probe::{Failure, Weight};

pub const TIMED_OUT: &str = "no answer in time";
/// A lookup holds a thread for as long as it hangs.
const MOST_LOOKUPS: usize = 64;
const LOOKUP_LIFE: Duration = Duration::from_secs(30);

pub struct Dialer {
    sockets: Semaphore,
    lookups: Arc<Semaphore>,
}

pub struct Endpoint {
    /// IPv6 addresses have no brackets here.
    host: CompactString,
    port: u16,
    resolved: Option<(Instant, Vec<SocketAddr>)>,
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']).into(), port, resolved: None }
    }

    pub fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl Dialer {
    pub fn new() -> Self {
        // Most of the eighth of the open files that clients may not use.
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let sockets = Semaphore::new((files / 10).clamp(1, 1 << 20) as usize);
        Self { sockets, lookups: Arc::new(Semaphore::new(MOST_LOOKUPS)) }
    }

    /// Held while a probe's socket is open.
    pub async fn socket(&self) -> SemaphorePermit<'_> {
        self.sockets.acquire().await.expect("the semaphore is never closed")
    }

    pub async fn resolve(&self, endpoint: &mut Endpoint) -> Result<Vec<SocketAddr>, Failure> {
        if let Ok(ip) = endpoint.host.parse::<IpAddr>() {
            return permitted(vec![(ip, endpoint.port).into()]);
        }
        if let Some((_, known)) =
            endpoint.resolved.as_ref().filter(|it| it.0.elapsed() < LOOKUP_LIFE)
        {
            return Ok(known.clone());
        }
        let turn = self.lookups.clone().acquire_owned().await;
        let name = (endpoint.host.to_string(), endpoint.port);
        let lookup = spawn_blocking(move || {
            let _turn = turn;
            name.to_socket_addrs()
        });
        let found = lookup.await.map_err(|error| Failure::new(Weight::Ours, error))??;
        let addresses = permitted(found.collect())?;
        endpoint.resolved = Some((Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}

/// Clouds serve credentials at a link-local address, and whoever may register must not get us to ask there.
fn permitted(mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Failure> {
    addresses.retain(|address| match address.ip().to_canonical() {
        IpAddr::V4(ip) => !ip.is_link_local(),
        IpAddr::V6(ip) => !ip.is_unicast_link_local(),
    });
    if addresses.is_empty() {
        return Err(Failure::new(Weight::Certain, "a link-local address is never probed"));
    }
    Ok(addresses)
}

/// Tries each address in turn, for its share of the time.
pub async fn connect(addresses: &[SocketAddr], timeout: Duration) -> Result<TcpStream, Failure> {
    let mut failure = None;
    for address in addresses {
        let share = timeout / addresses.len() as u32;
        failure = match tokio::time::timeout(share, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => Some(error.into()),
            Err(_) => None,
        };
    }
    Err(failure.unwrap_or_else(|| Failure::counted(TIMED_OUT)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_addresses_are_taken_out_in_every_spelling() {
        let kept = |addresses: &[&str]| {
            permitted(addresses.iter().map(|it| it.parse().unwrap()).collect())
                .map(|it| it.len())
                .ok()
        };
        for address in ["169.254.7.7:80", "[fe80::7]:80", "[::ffff:169.254.7.7]:80"] {
            assert_eq!(kept(&[address]), None, "{address}");
        }
        assert_eq!(kept(&["169.254.7.7:80", "127.0.0.1:80", "[::1]:80"]), Some(2));
    }
}
