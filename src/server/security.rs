//! What the settings mean for who gets in.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;

use super::settings::{Settings, Switch};
use crate::access::{Access, Policy};
use crate::api::http::Guard;

/// The first that anyone tries, and what samples are apt to show.
const KNOWN_PASSWORDS: [&str; 7] =
    ["nacos", "nacre", "admin", "password", "changeme", "change-me", "123456"];

impl Settings {
    pub fn auth_is_on(&self) -> bool {
        self.auth.map_or(!self.is_local(), |auth| auth == Switch::On)
    }

    fn is_local(&self) -> bool {
        self.bind.to_canonical().is_loopback()
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls_cert.is_some() { "https" } else { "http" }
    }

    pub(super) fn check_security(&self) -> Result<()> {
        if let Some(password) = self.admin_password.as_ref().map(|password| password.0.trim()) {
            ensure!(
                !password.is_empty() && !KNOWN_PASSWORDS.contains(&&*password.to_lowercase()),
                "admin_password is one that anybody would guess; choose another"
            );
        }
        ensure!(
            (Duration::from_secs(1)..=Duration::from_hours(366 * 24)).contains(&self.token_ttl),
            "token_ttl must be 1s to 1year"
        );
        ensure!(
            self.tls_cert.is_some() == self.tls_key.is_some(),
            "tls_cert and tls_key must be set together"
        );
        ensure!(
            self.tls_cert.is_some() || self.tls_client_ca.is_none(),
            "tls_client_ca needs tls_cert and tls_key"
        );
        self.guard().map(drop)
    }

    pub(super) fn guard(&self) -> Result<Guard> {
        let network = |text: &String| {
            let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            network.with_context(|| {
                format!("trusted_proxies holds {text:?}, which is no IP address or network")
            })
        };
        Ok(Guard {
            refuses_other_sites: !self.auth_is_on(),
            // Elsewhere clients come by names that we cannot know, and the operator has chosen to let anyone in.
            refuses_unknown_hosts: !self.auth_is_on() && self.is_local(),
            allowed_hosts: self.allowed_hosts.0.clone(),
            trusted_proxies: self.trusted_proxies.0.iter().map(network).collect::<Result<_>>()?,
        })
    }

    pub(super) fn policy(&self) -> Policy {
        Policy {
            is_on: self.auth_is_on(),
            token_ttl: self.token_ttl,
            admin_password: self.admin_password.clone(),
            data_dir: self.data_dir.clone(),
            audit_records: self.audit_records,
        }
    }

    pub(super) fn announce_security(&self) {
        match (self.auth_is_on(), self.is_local()) {
            (false, true) => tracing::info!(
                "authentication is off: any program on this machine can read and change everything"
            ),
            (false, false) => tracing::warn!(
                "authentication is off: anyone who can reach this server can read and change everything"
            ),
            (true, false) if self.tls_cert.is_none() => tracing::info!(
                "authentication is on, but without tls_cert passwords and tokens travel in clear text"
            ),
            (true, _) => tracing::info!("authentication is on"),
        }
    }
}

/// Waits out a cluster that has no leader just now.
pub(super) async fn found(access: &Access) -> Result<()> {
    while let Err(error) = access.found().await {
        ensure!(
            matches!(error, crate::model::Error::Unavailable(_)),
            "cannot make the first administrator: {error}"
        );
        tracing::warn!(%error, "cannot make the first administrator yet");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Secret;

    #[test]
    fn only_a_loopback_address_goes_without_login_by_default() {
        for (bind, auth, is_on, checks_hosts) in [
            ("127.0.0.1", None, false, true),
            ("::1", None, false, true),
            ("::ffff:127.0.0.1", None, false, true),
            ("0.0.0.0", None, true, false),
            ("::", None, true, false),
            ("192.0.2.1", None, true, false),
            ("0.0.0.0", Some(Switch::Off), false, false),
            ("127.0.0.1", Some(Switch::On), true, false),
        ] {
            let settings = Settings { bind: bind.parse().unwrap(), auth, ..Settings::default() };
            let guard = settings.guard().unwrap();
            assert_eq!(
                (settings.auth_is_on(), guard.refuses_unknown_hosts, guard.refuses_other_sites),
                (is_on, checks_hosts, !is_on),
                "{bind} {auth:?}"
            );
        }
    }

    #[test]
    fn a_known_first_password_is_refused_and_no_password_is_shown() {
        let with = |password: &str| Settings {
            admin_password: Some(Secret(password.to_owned())),
            ..Settings::default()
        };
        assert!(with("Nacos").check_security().is_err());
        assert!(with("tide-pool-7").check_security().is_ok());
        assert!(!format!("{:?}", with("tide-pool-7")).contains("tide-pool"));
    }
}
