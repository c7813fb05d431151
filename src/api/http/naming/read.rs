//! The parameters that the naming routes share.

use std::borrow::Cow;

use serde::Deserialize;

use crate::api::App;
use crate::api::http::params::Params;
use crate::api::json::Pairs;
use crate::model::{
    Address, ClusterName, Error, Kind, Metadata, Namespace, Paging, Result, ServiceKey,
};

const HEAVIEST: f64 = 10_000.0;

pub fn namespace(params: &Params) -> Result<Namespace> {
    Namespace::new(&params.text("namespaceId")?)
}

pub fn key(params: &Params) -> Result<ServiceKey> {
    let (namespace, group) = (params.text("namespaceId")?, params.text("groupName")?);
    ServiceKey::new(&namespace, &group, &params.text("serviceName")?)
}

pub fn address(params: &Params) -> Result<Address> {
    let ip = params.required("ip")?;
    Address::new(&ip, params.integer("port")?.ok_or_else(|| Error::missing("port"))?)
}

/// The value under the first of two names that has one.
pub fn either<'a>(params: &'a Params, name: &str, alias: &str) -> Result<Cow<'a, str>> {
    let text = params.text(name)?;
    if text.is_empty() { params.text(alias) } else { Ok(text) }
}

pub fn cluster(params: &Params) -> Result<ClusterName> {
    ClusterName::new(&either(params, "clusterName", "cluster")?)
}

pub fn kind(app: &App, params: &Params) -> Result<Kind> {
    let given = params.flag("ephemeral")?;
    let is_ephemeral = given.unwrap_or_else(|| app.naming.switches().ephemeral_by_default);
    Ok(if is_ephemeral { Kind::Ephemeral } else { Kind::Persistent })
}

pub fn weight(params: &Params) -> Result<Option<f64>> {
    match params.number("weight")? {
        Some(weight) if !(0.0..=HEAVIEST).contains(&weight) => {
            Err(Error::invalid("weight", format_args!("must be 0 to {HEAVIEST}")))
        }
        weight => Ok(weight),
    }
}

pub fn enabled(params: &Params) -> Result<Option<bool>> {
    params.flag("enabled")?.map_or_else(|| params.flag("enable"), |enabled| Ok(Some(enabled)))
}

pub fn is_set(params: &Params, name: &str) -> Result<bool> {
    Ok(params.flag(name)?.unwrap_or(false))
}

/// A JSON object, or `k1=v1,k2=v2`.
pub fn metadata(params: &Params) -> Result<Option<Metadata>> {
    let text = params.text("metadata")?;
    if text.is_empty() {
        return Ok(None);
    }
    if text.starts_with('{') || text == "null" {
        return json::<Pairs>("metadata", &text).map(|pairs| Some(Metadata::new(pairs.0)));
    }
    let pairs = text
        .split(',')
        .filter(|pair| !pair.trim().is_empty())
        .map(|pair| pair.split_once('=').map(|(key, value)| (key.trim(), value.trim())));
    match pairs.collect::<Option<Vec<_>>>() {
        Some(pairs) => Ok(Some(Metadata::new(pairs))),
        None => Err(Error::invalid("metadata", "must be a JSON object or k1=v1,k2=v2")),
    }
}

pub fn json<'a, T: Deserialize<'a>>(name: &str, text: &'a str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::invalid(name, format_args!("is not the expected JSON: {error}")))
}

pub fn paging(params: &Params, default_size: i64) -> Result<Paging> {
    let number = params.integer("pageNo")?.unwrap_or(1);
    Ok(Paging::new(number, params.integer("pageSize")?.unwrap_or(default_size)))
}
