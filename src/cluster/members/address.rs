//! Members' addresses, and lists of them as people write them.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

pub const PEER_PORT_OFFSET: u16 = 1001;

/// A host with its HTTP port, which is how SDKs write a server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// A name in lower case, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(ip: IpAddr, port: u16) -> Self {
        Self { host: ip.to_canonical().to_string(), port }
    }

    pub fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        if let Ok(ip) = text.parse() {
            return Ok(Self::new(ip, default_port));
        }
        let bad = || format!("{text:?} is not an address such as 10.0.0.1:8848 or [fd00::1]:8848");
        // Nacos's own samples end in `?raft_port=…`, which it never reads either.
        let uri: http::Uri =
            text.split('?').next().unwrap_or_default().parse().map_err(|_| bad())?;
        let (host, authority) = uri.host().zip(uri.authority()).ok_or_else(bad)?;
        let port = if authority == host { Some(default_port) } else { uri.port_u16() };
        let port = port.filter(|port| (1..=u16::MAX - PEER_PORT_OFFSET).contains(port));
        let port = port.filter(|_| authority.as_str().starts_with(host)).ok_or_else(bad)?;
        match host.strip_circumfix('[', ']') {
            Some(ip) => Ok(Self::new(ip.parse::<Ipv6Addr>().map_err(|_| bad())?.into(), port)),
            None if host.parse::<IpAddr>().is_ok() || is_name(host) => {
                Ok(Self { host: host.to_ascii_lowercase(), port })
            }
            None => Err(bad()),
        }
    }

    pub fn peer_port(&self) -> u16 {
        self.port.saturating_add(PEER_PORT_OFFSET)
    }
}

/// Digits and dots alone are a mistyped IP address, or a port that has come adrift.
fn is_name(host: &str) -> bool {
    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        && host.bytes().any(|byte| byte.is_ascii_alphabetic())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Reads the syntax of `cluster.conf`. One bad entry, or no entry at all, spoils the list.
pub fn parse_list(bytes: &[u8], default_port: u16) -> Result<BTreeSet<Address>, String> {
    if bytes.contains(&0) {
        return Err("it is not plain text; if it is UTF-16, save it as UTF-8".to_owned());
    }
    // Addresses are ASCII, so a comment may be in any encoding.
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let mut list = BTreeSet::new();
    for (line, number) in text.split(['\n', '\r']).zip(1..) {
        let entries = line.split('#').next().unwrap_or_default();
        let parts = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '\u{feff}');
        for entry in entries.split(parts).filter(|entry| !entry.is_empty()) {
            let address = Address::parse(entry.trim_matches(['"', '\'']), default_port);
            list.insert(address.map_err(|why| format!("line {number}: {why}"))?);
        }
    }
    if list.is_empty() { Err("it lists no address".to_owned()) } else { Ok(list) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: impl AsRef<[u8]>) -> Result<String, String> {
        let list = parse_list(text.as_ref(), 8848)?;
        Ok(list.iter().map(Address::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_list_reads_the_same_however_it_is_typed() {
        for text in [
            &b"10.0.0.1:8848\n[fd00::1]:8848\nnacre-0.hs:8848\n"[..],
            b"\xef\xbb\xbf# caf\xe9\r\n  10.0.0.1 # first\r\n \t \r\nFD00:0::1\r\nNacre-0.hs",
            b"nacre-0.hs:8848, 10.0.0.1:8848;[fd00::1],\n10.0.0.1",
            b"http://10.0.0.1:8848/nacos\r\"[fd00::1]:8848\"\rnacre-0.hs?raft_port=8807\r",
        ] {
            assert_eq!(read(text).unwrap(), "10.0.0.1:8848 [fd00::1]:8848 nacre-0.hs:8848");
        }
    }

    #[test]
    fn a_bad_list_is_refused_with_its_cause() {
        for entry in ["a:", "a:0", "a:65000", "a:x", "10.0.0", "a: 80", "[a]", "u@a:1", "a：1", "/"]
        {
            let why = read(format!("b\r\n{entry}")).unwrap_err();
            assert!(why.starts_with("line 2: "), "{entry}: {why}");
        }
        assert_eq!(read("# nobody\n").unwrap_err(), "it lists no address");
        assert!(read(b"\xff\xfea\0").unwrap_err().contains("UTF-16"));
    }
}
