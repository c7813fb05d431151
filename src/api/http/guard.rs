//! Keeps web pages away from a server that asks for no login.
//!
//! Any page can make a browser post to 127.0.0.1, and with a DNS name of its own that points there it can read too.

use std::net::IpAddr;

use http::HeaderMap;
use http::header::{HOST, ORIGIN};
use http::uri::Authority;

use crate::model::{Error, Result};

pub struct Guard {
    allowed_hosts: Vec<String>,
}

impl Guard {
    pub fn new(allowed_hosts: Vec<String>) -> Self {
        Self { allowed_hosts }
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> Result<()> {
        let authority = headers.get(HOST).map(|host| host.as_bytes());
        if authority.is_some_and(|authority| !self.knows(authority)) {
            return Err(Error::Denied(
                "this Host is not served; add its name to the setting allowed_hosts".to_owned(),
            ));
        }
        let Some(origin) = headers.get(ORIGIN).map(|origin| origin.as_bytes()) else {
            return Ok(());
        };
        let site = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        if site.is_some_and(|site| {
            Some(site) == authority || host_is(site, |host| self.is_allowed(host))
        }) {
            return Ok(());
        }
        Err(Error::Denied(
            "requests from another site are refused; see the setting allowed_hosts".to_owned(),
        ))
    }

    fn knows(&self, authority: &[u8]) -> bool {
        host_is(authority, |host| {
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
