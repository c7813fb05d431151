//! Config over HTTP. The three generations share their handlers, and differ in names and envelopes.

mod content;
mod poll;

use super::router::{Table, route};
use super::{Call, Dialect};
use crate::model::{ConfigKey, Result};

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(GET "/v1/cs/configs" => content::raw),
        route!(POST "/v1/cs/configs" => content::publish),
        route!(DELETE "/v1/cs/configs" => content::remove),
        route!(POST "/v1/cs/configs/listener" => poll::listen),
    ],
);

fn key(call: &Call) -> Result<ConfigKey> {
    let params = &call.params;
    ConfigKey::new(&params.text("tenant")?, &params.text("group")?, &params.text("dataId")?)
}
