//! The HTTP client for addresses that an operator gave.

use std::time::Duration;

/// It follows no redirect and uses no proxy, so it reaches only the address that it was given.
pub fn client(timeout: Duration) -> reqwest::Result<reqwest::Client> {
    let builder =
        reqwest::Client::builder().user_agent(concat!("Nacre/", env!("CARGO_PKG_VERSION")));
    builder.redirect(reqwest::redirect::Policy::none()).no_proxy().timeout(timeout).build()
}

/// A failure with its causes and without the URL, which may hold a token.
pub fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
