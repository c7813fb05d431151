//! Login. Clients that have credentials log in even when authentication is off, and some stop if that fails.

use serde_json::json;

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::api::App;
use crate::model::Result;

pub const ROUTES: Table = (
    Dialect::V1,
    &[
        route!(POST "/v1/auth/login" => login),
        route!(POST "/v1/auth/users/login" => login),
        route!(POST "/v3/auth/user/login" => login),
    ],
);

async fn login(_: &App, call: &Call) -> Result<Response> {
    let user = call.params.text("username")?;
    Ok(reply::json(
        &json!({ "accessToken": "AUTH_DISABLED", "tokenTtl": 18_000, "globalAdmin": true, "username": user }),
    ))
}
