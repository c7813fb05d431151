//! The HTTP client for addresses that an operator gave.

use std::time::Duration;

use rustls::{ClientConfig, RootCertStore};

/// It follows no redirect and uses no proxy, so it reaches only the address that it was given.
pub fn client(timeout: Duration) -> anyhow::Result<reqwest::Client> {
    Ok(reqwest::Client::builder()
        .user_agent(concat!("Nacre/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls()?)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .timeout(timeout)
        .build()?)
}

/// reqwest's own settings fail on a system without certificates, where plain HTTP must still work.
fn tls() -> anyhow::Result<ClientConfig> {
    let (found, mut roots) = (rustls_native_certs::load_native_certs(), RootCertStore::empty());
    roots.add_parsable_certificates(found.certs);
    for error in found.errors {
        anyhow::ensure!(!roots.is_empty(), "cannot read the certificates to trust: {error}");
        tracing::warn!(%error, "cannot read some of the certificates to trust");
    }
    let builder = ClientConfig::builder_with_provider(crate::crypto::provider())
        .with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// A failure with its causes and without the URL, which may hold a token.
pub fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
