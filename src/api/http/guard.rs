//! What a request's headers may say about where it comes from.
//!
//! Any page can make a browser post to 127.0.0.1, and with a DNS name of its own that points there it can read too. A
//! server that asks for no login has nothing else to keep such pages away.

use std::net::{IpAddr, SocketAddr, SocketAddrV4};

use http::HeaderMap;
use http::header::{HOST, HeaderName, ORIGIN};
use http::uri::Authority;
use ipnet::IpNet;

use crate::model::{Error, Result};

static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

pub struct Guard {
    pub refuses_other_sites: bool,
    pub refuses_unknown_hosts: bool,
    pub allowed_hosts: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
}

impl Guard {
    pub(super) fn check(&self, headers: &HeaderMap) -> Result<()> {
        let authority = headers.get(HOST).map(|host| host.as_bytes());
        if self.refuses_unknown_hosts && authority.is_some_and(|authority| !self.knows(authority)) {
            return Err(Error::Denied(
                "this Host is not served; add its name to the setting allowed_hosts".to_owned(),
            ));
        }
        if self.refuses_other_sites && self.is_from_another_site(headers, authority) {
            return Err(Error::Denied(
                "requests from another site are refused; see the setting allowed_hosts".to_owned(),
            ));
        }
        Ok(())
    }

    /// Each proxy appends the address that it saw, so only the end of the list can be believed.
    pub(super) fn client_ip(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let is_proxy =
            |ip: IpAddr| self.trusted_proxies.iter().any(|net| net.contains(&ip.to_canonical()));
        if !is_proxy(peer) {
            return peer;
        }
        let lists = headers.get_all("x-forwarded-for").into_iter().rev();
        let hops = lists.flat_map(|list| list.as_bytes().rsplit(|&byte| byte == b','));
        let mut client = peer;
        for hop in hops.map_while(|hop| address_of(str::from_utf8(hop).ok()?.trim())) {
            client = hop;
            if !is_proxy(hop) {
                break;
            }
        }
        client
    }

    fn is_from_another_site(&self, headers: &HeaderMap, authority: Option<&[u8]>) -> bool {
        let Some(origin) = headers.get(ORIGIN).map(|origin| origin.as_bytes()) else {
            // Images and scripts are fetched with no Origin, and a config may well parse as a script.
            return headers
                .get(&FETCH_SITE)
                .is_some_and(|it| it == "cross-site" || it == "same-site")
                && headers.get("sec-fetch-dest").is_none_or(|it| it != "document");
        };
        let site = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        !site.is_some_and(|site| {
            Some(site) == authority || host_is(site, |host| self.is_allowed(host))
        })
    }

    fn knows(&self, authority: &[u8]) -> bool {
        // What SDKs send, and quicker to recognise than any authority.
        str::from_utf8(authority).is_ok_and(|text| text.parse::<SocketAddrV4>().is_ok())
            || host_is(authority, |host| {
                let is_ip = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
                is_ip || host.eq_ignore_ascii_case("localhost") || self.is_allowed(host)
            })
    }

    fn is_allowed(&self, host: &str) -> bool {
        self.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}

fn host_is(authority: &[u8], test: impl FnOnce(&str) -> bool) -> bool {
    Authority::try_from(authority).is_ok_and(|authority| test(authority.host()))
}

/// Some proxies add the port.
fn address_of(hop: &str) -> Option<IpAddr> {
    hop.parse().or_else(|_| hop.parse().map(|address: SocketAddr| address.ip())).ok()
}
