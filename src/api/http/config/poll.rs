//! The long poll of 1.x clients. A waiting poll is a parked task: nothing runs until its config changes or its time is up.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::CACHE_CONTROL;
use percent_encoding::percent_decode_str;
use tokio::sync::Notify;

use crate::access::{Action, Resource};
use crate::api::http::params::Params;
use crate::api::http::{Call, Response, reply};
use crate::api::{App, scalar};
use crate::config::ConfigSink;
use crate::metrics;
use crate::model::{ClientInfo, ConfigKey, Error, Md5, Result};

const PARAMETER: &str = "Listening-Configs";
const TIMEOUT: &str = "Long-Pulling-Timeout";
const MOST_ENTRIES: usize = 10_000;
/// The answer leaves this long before the client would give up.
const MARGIN_MS: i64 = 500;
const SHORTEST_HOLD_MS: i64 = 10_000;
const LONGEST_HOLD_MS: i64 = 600_000;
/// A poll that wants its answer at once still waits this long for the node to find out which of them is behind.
const DOUBT_HOLD_MS: i64 = 2_000;

struct Entry {
    key: ConfigKey,
    held: Option<Md5>,
    /// Clients look their listener up by the tenant as they wrote it.
    names_tenant: bool,
}

impl ConfigSink for Arc<Notify> {
    fn changed(&self, _: &ConfigKey) {
        self.notify_one();
    }
}

pub async fn listen(app: &App, call: &Call) -> Result<Response> {
    let mut entries = entries(&call.params)?;
    call.caller.keep_readable(&mut entries, |entry| &entry.key)?;
    let timeout_ms = scalar::integer(TIMEOUT, call.header(TIMEOUT))?;
    let news = Arc::new(Notify::new());
    let listener =
        app.configs.listener(Arc::new(client(call)), super::audience(call), news.clone());
    let mut changed = Vec::new();
    for entry in &entries {
        if listener.listen(&call.caller, &entry.key, entry.held)? {
            changed.push(entry);
        }
    }

    let may_hang = !call.header("Long-Pulling-Timeout-No-Hangup").eq_ignore_ascii_case("true");
    let hold_ms = match timeout_ms.filter(|_| may_hang) {
        Some(ms) => Some(ms.saturating_sub(MARGIN_MS).clamp(SHORTEST_HOLD_MS, LONGEST_HOLD_MS)),
        None => {
            entries.iter().any(|entry| listener.is_in_doubt(&entry.key)).then_some(DOUBT_HOLD_MS)
        }
    };
    if let Some(hold_ms) = hold_ms {
        let change = async {
            while changed.is_empty() {
                news.notified().await;
                changed.extend(entries.iter().filter(|entry| listener.is_behind(&entry.key)));
            }
        };
        let _waiting = metrics::LONG_POLLS.hold(1);
        let may_read =
            |entry: &Entry| call.caller.require(Action::Read, Resource::Config(&entry.key));
        tokio::select! {
            biased;
            refusal = call.caller.loses(|| entries.iter().try_for_each(may_read)) => return Err(refusal),
            () = change => {}
            () = tokio::time::sleep(Duration::from_millis(hold_ms as u64)) => {}
            () = app.stopping.cancelled() => {}
        }
    }
    if timeout_ms.is_some() { Ok(answer(&changed)) } else { short_answer(&changed) }
}

fn entries(params: &Params) -> Result<Vec<Entry>> {
    let given = params.exact(PARAMETER)?.unwrap_or_default();
    // Some clients encode it twice.
    let text = percent_decode_str(&given).decode_utf8_lossy();
    if text.trim().is_empty() {
        return Err(Error::missing(PARAMETER));
    }
    let mut entries = Vec::new();
    let records = text.split_inclusive('\x01').filter_map(|record| record.strip_suffix('\x01'));
    for (count, record) in records.enumerate() {
        if count == MOST_ENTRIES {
            let reason = format_args!("names more than the limit of {MOST_ENTRIES} configs");
            return Err(Error::invalid(PARAMETER, reason));
        }
        let mut fields = record.split('\x02');
        let [data_id, group, md5, tenant] = std::array::from_fn(|_| fields.next().unwrap_or(""));
        if fields.next().is_some() {
            return Err(Error::invalid(PARAMETER, "has a record of more than four fields"));
        }
        // No config can have an illegal name, so such an entry has nothing to hear. It must not fail the others.
        if let Ok(key) = ConfigKey::new(tenant, group, data_id) {
            entries.push(Entry { key, held: Md5::claimed(md5), names_tenant: !tenant.is_empty() });
        }
    }
    Ok(entries)
}

fn client(call: &Call) -> ClientInfo {
    ClientInfo {
        ip: call.caller.ip().to_string().into(),
        agent: call.header("user-agent").into(),
        app: call.header(super::APP_HEADER).into(),
        ..ClientInfo::default()
    }
}

/// The names as one URL-encoded text. Of their characters only `:` could be escaped, and old Go clients need it plain.
fn encode(changed: &[&Entry]) -> String {
    let mut text = String::new();
    for Entry { key, names_tenant, .. } in changed {
        let [tenant, group, data_id] = key.parts();
        text.extend([data_id, "%02", group]);
        if *names_tenant {
            text.extend(["%02", tenant]);
        }
        text.push_str("%01");
    }
    text
}

fn answer(changed: &[&Entry]) -> Response {
    let body = if changed.is_empty() { String::new() } else { encode(changed) + "\n" };
    let mut response = reply::text(body);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache,no-store"));
    response
}

/// A client that does not ask to wait may read the changes from a header.
fn short_answer(changed: &[&Entry]) -> Result<Response> {
    let mut response = answer(changed);
    let names = HeaderValue::try_from(encode(changed)).map_err(Error::internal)?;
    response.headers_mut().insert("probe-modify-response-new", names);
    Ok(response)
}

/// Whatever names were read must be fit to send back in a header.
#[cfg(any(test, fuzzing))]
pub fn fuzz(params: &Params) -> bool {
    let Ok(entries) = entries(params) else { return false };
    short_answer(&entries.iter().collect::<Vec<_>>()).expect("a valid header");
    !entries.is_empty()
}
