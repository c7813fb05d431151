//! Config over HTTP. The three generations share their handlers, and differ in names and envelopes.

mod content;
mod gray;
mod history;
mod listeners;
mod poll;
mod search;
mod shapes;
mod transfer;

#[cfg(any(test, fuzzing))]
pub use poll::fuzz as fuzz_poll;

use std::borrow::Cow;

use serde::Serialize;

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::api::{audience, scalar};
use crate::model::{Audience, ConfigKey, Error, Namespace, Paging, Result};

const APP_HEADER: &str = "Client-AppName";

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(GET "/v1/cs/configs" => content::raw),
        route!(POST "/v1/cs/configs" => content::publish),
        route!(DELETE "/v1/cs/configs" => content::remove),
        route!(DELETE "/v1/cs/configs" if "delType" = "ids" => content::remove_by_ids),
        route!(GET "/v1/cs/configs" if "show" = "all" => content::detail),
        route!(GET "/v1/cs/configs/catalog" => content::catalog),
        route!(GET "/v1/cs/configs" if "beta" = "true" => gray::v1_beta),
        route!(DELETE "/v1/cs/configs" if "beta" = "true" => gray::stop_beta),
        route!(GET "/v1/cs/configs" if "search" = "accurate" => search::with_contents),
        route!(GET "/v1/cs/configs" if "search" = "blur" => search::with_contents),
        route!(GET "/v1/cs/configs" if "export" = "true" => transfer::export_lines),
        route!(GET "/v1/cs/configs" if "exportV2" = "true" => transfer::export),
        route!(POST "/v1/cs/configs" if "import" = "true" => transfer::import),
        route!(POST "/v1/cs/configs" if "clone" = "true" => transfer::clone),
        route!(POST "/v1/cs/configs/listener" => poll::listen),
        route!(GET "/v1/cs/configs/listener" => listeners::of_config),
        route!(GET "/v1/cs/listener" => listeners::at_ip),
        route!(GET "/v1/cs/history" if "search" = "accurate" => history::list),
        route!(GET "/v1/cs/history" => history::one),
        route!(GET "/v1/cs/history/previous" => history::previous),
        route!(GET "/v1/cs/history/configs" => search::whole_namespace),
    ],
);

pub const V2_AND_V3: Table = (
    Dialect::Result,
    &[
        route!(GET "/v2/cs/config" => content::text),
        route!(POST "/v2/cs/config" => content::publish),
        route!(DELETE "/v2/cs/config" => content::remove),
        route!(GET "/v2/cs/config/searchDetail" => search::with_contents),
        route!(GET "/v2/cs/history/list" => history::list),
        route!(GET "/v2/cs/history" => history::one),
        route!(GET "/v2/cs/history/previous" => history::previous),
        route!(GET "/v2/cs/history/configs" => search::whole_namespace),
        route!(GET "/v3/client/cs/config" => content::for_client),
        route!(GET "/v3/admin/cs/config" => content::detail),
        route!(POST "/v3/admin/cs/config" => content::publish),
        route!(DELETE "/v3/admin/cs/config" => content::remove),
        route!(DELETE "/v3/admin/cs/config/batch" => content::remove_by_ids),
        route!(GET "/v3/admin/cs/config/list" => search::list),
        route!(GET "/v3/admin/cs/config/beta" => gray::beta),
        route!(DELETE "/v3/admin/cs/config/beta" => gray::stop_beta),
        route!(GET "/v3/admin/cs/config/listener" => listeners::of_config),
        route!(GET "/v3/admin/cs/listener" => listeners::at_ip),
        route!(GET "/v3/admin/cs/config/export" => transfer::export),
        route!(POST "/v3/admin/cs/config/import" => transfer::import),
        route!(POST "/v3/admin/cs/config/clone" => transfer::clone),
        route!(GET "/v3/admin/cs/history/list" => history::list),
        route!(GET "/v3/admin/cs/history" => history::one),
        route!(GET "/v3/admin/cs/history/previous" => history::previous),
        route!(GET "/v3/admin/cs/history/configs" => search::whole_namespace),
        // Nacos has none of the rest.
        route!(POST "/v3/admin/cs/config/batch" => content::write_all),
        route!(GET "/v3/admin/cs/config/gray" => gray::one),
        route!(DELETE "/v3/admin/cs/config/gray" => gray::stop),
        route!(GET "/v3/admin/cs/config/gray/list" => gray::list),
        route!(POST "/v3/admin/cs/config/gray/promote" => gray::promote),
        route!(GET "/v3/admin/cs/history/versions" => history::versions),
        route!(GET "/v3/admin/cs/history/version" => history::version),
        route!(GET "/v3/admin/cs/history/recent" => history::recent),
        route!(POST "/v3/admin/cs/history/rollback" => history::roll_back),
    ],
);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Generation {
    V1,
    V2,
    V3,
}

impl Generation {
    fn of(call: &Call) -> Self {
        match super::router::normalise(call.head.uri.path()).get(..3) {
            Some("/v1") => Self::V1,
            Some("/v2") => Self::V2,
            _ => Self::V3,
        }
    }
}

/// Bare in v1.
fn answer(call: &Call, data: &impl Serialize) -> Response {
    if Generation::of(call) == Generation::V1 { reply::json(data) } else { reply::result(data) }
}

/// For the routes that have an envelope in v1 too.
fn wrapped(call: &Call, data: &impl Serialize) -> Response {
    if Generation::of(call) == Generation::V1 { reply::rest(data) } else { reply::result(data) }
}

/// Every generation's name for a parameter works in all of them. Ignoring one would write to the wrong place.
fn either<'a>(call: &'a Call, name: &str, other: &str) -> Result<Cow<'a, str>> {
    let text = call.params.text(name)?;
    if text.is_empty() { call.params.text(other) } else { Ok(text) }
}

fn tenant(call: &Call) -> Result<Cow<'_, str>> {
    either(call, "tenant", "namespaceId")
}

fn namespace(call: &Call) -> Result<Namespace> {
    Namespace::new(&tenant(call)?)
}

fn key(call: &Call) -> Result<ConfigKey> {
    let group = either(call, "group", "groupName")?;
    if group.is_empty() && Generation::of(call) == Generation::V3 {
        return Err(Error::missing("groupName"));
    }
    ConfigKey::new(&tenant(call)?, &group, &call.params.text("dataId")?)
}

fn paging(call: &Call) -> Result<Paging> {
    let (number, size) = (call.params.integer("pageNo")?, call.params.integer("pageSize")?);
    Ok(Paging::new(number.unwrap_or(1), size.unwrap_or(100)))
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn id(call: &Call, name: &str) -> Result<u64> {
    scalar::id(name, &call.params.text(name)?)?.ok_or_else(|| Error::missing(name))
}

fn ids(call: &Call) -> Result<Vec<u64>> {
    list(&call.params.text("ids")?).filter_map(|id| scalar::id("ids", id).transpose()).collect()
}

fn audience(call: &Call) -> Audience {
    let labels = list(call.header("Gray-Labels")).filter_map(|label| label.split_once('='));
    audience::new(
        Some(call.caller.ip()),
        call.header(audience::TAG),
        call.header(APP_HEADER),
        labels,
    )
}

fn json_body<'a, T: serde::Deserialize<'a>>(call: &'a Call) -> Result<T> {
    serde_json::from_slice(&call.body)
        .map_err(|error| Error::invalid("body", format_args!("cannot be read: {error}")))
}
