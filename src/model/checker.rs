//! The ways to probe a persistent instance.

use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Request};
use serde::{Deserialize, Serialize};

use super::limits::check_length;
use super::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checker {
    /// Health is set by hand.
    None,
    Tcp,
    Http(HttpCheck),
    /// The server's greeting is enough, so no password is kept.
    Mysql,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpCheck {
    pub path: Box<str>,
    /// `name:value` pairs joined by `|`.
    pub headers: Box<str>,
    pub expected_status: u16,
}

impl Checker {
    pub(super) fn check(&self) -> Result<()> {
        let Self::Http(check) = self else { return Ok(()) };
        check_length("healthChecker.path", &check.path, 2048)?;
        check_length("healthChecker.headers", &check.headers, 8192)?;
        if !(200..600).contains(&check.expected_status) {
            return Err(Error::invalid("healthChecker.expectedResponseCode", "must be 200 to 599"));
        }
        check.request().map(drop)
    }
}

impl HttpCheck {
    pub fn request(&self) -> Result<Request<()>> {
        let path = format!("/{}", self.path.trim_start_matches('/'));
        let path = PathAndQuery::try_from(path)
            .map_err(|_| Error::invalid("healthChecker.path", "is not the path of a URL"))?;
        let headers: Option<HeaderMap> =
            self.headers.split('|').filter(|pair| !pair.trim().is_empty()).map(header).collect();
        let mut request = Request::new(());
        *request.uri_mut() = path.into();
        *request.headers_mut() = headers.ok_or_else(|| {
            Error::invalid("healthChecker.headers", "must be name:value pairs joined by '|'")
        })?;
        Ok(request)
    }
}

fn header(pair: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = pair.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}
