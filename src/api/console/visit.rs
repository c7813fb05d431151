//! One request to the console, and the addresses of its pages.

use std::borrow::Cow;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::language::Language;
use super::prelude::*;
use super::{HOME, ROOT, session};
use crate::access::Caller;
use crate::api::http::Call;
use crate::api::{App, scalar};
use crate::model::{Namespace, Paging};

pub const PAGE_SIZE: usize = 50;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Visit<'a> {
    pub app: &'a Arc<App>,
    pub call: &'a Call,
    pub caller: Caller,
    pub language: Language,
    pub namespace: Namespace,
}

impl<'a> Visit<'a> {
    pub fn new(app: &'a Arc<App>, call: &'a Call) -> Self {
        let wish = session::cookie(call, session::LANGUAGE);
        let language = Language::choose(wish.unwrap_or(call.header("accept-language")));
        let caller = Caller::nobody(call.caller.ip());
        Self { app, call, caller, language, namespace: Namespace::DEFAULT }
    }

    /// Each text is written in both languages where it is used, so neither can be left out.
    pub fn t(&self, english: &'static str, chinese: &'static str) -> &'static str {
        self.language.pick(english, chinese)
    }

    /// Trimmed, and empty if absent.
    pub fn text(&self, name: &str) -> Result<Cow<'_, str>> {
        self.call.params.text(name)
    }

    pub fn exact(&self, name: &str) -> Result<Cow<'_, str>> {
        Ok(self.call.params.exact(name)?.unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.call.params.flag(name)?.unwrap_or(false))
    }

    pub fn id(&self, name: &str) -> Result<Option<u64>> {
        scalar::id(name, &self.text(name)?)
    }

    pub fn required_id(&self, name: &str) -> Result<u64> {
        self.id(name)?.ok_or_else(|| Error::missing(name))
    }

    /// Whether the request comes from the last dialog of its action.
    pub fn is_confirmed(&self) -> Result<bool> {
        self.flag("confirmed")
    }

    pub fn paging(&self) -> Result<Paging> {
        Ok(Paging::new(self.call.params.integer("page")?.unwrap_or(1), PAGE_SIZE as i64))
    }

    /// For choosing what to show. The operations decide what is allowed.
    pub fn is_admin(&self) -> bool {
        self.caller.may(Action::Write, Resource::Server)
    }

    /// An address in the present namespace.
    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> String {
        url(path, &[&[("ns", self.namespace.as_str())], query].concat())
    }

    /// This page's address with one parameter changed, and back on its first page unless that is the one.
    pub fn here_with(&self, name: &str, value: &str) -> String {
        let uri = &self.call.head.uri;
        let is_kept =
            |pair: &&str| !["", "page", name].contains(&pair.split('=').next().unwrap_or(""));
        let kept = uri.query().unwrap_or_default().split('&').filter(is_kept).map(str::to_owned);
        join(uri.path(), kept.chain(pair(&(name, value))))
    }
}

/// Empty values are left out.
pub fn url(path: &str, query: &[(&str, &str)]) -> String {
    let path = if path.is_empty() { HOME.to_owned() } else { format!("{ROOT}{path}") };
    join(&path, query.iter().filter_map(pair))
}

fn pair((name, value): &(&str, &str)) -> Option<String> {
    (!value.is_empty()).then(|| format!("{name}={}", utf8_percent_encode(value, ESCAPED)))
}

fn join(path: &str, pairs: impl Iterator<Item = String>) -> String {
    let query = pairs.collect::<Vec<_>>().join("&");
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}
