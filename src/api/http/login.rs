//! Login, and the first administrator. These need no token.

use http::HeaderValue;
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use serde_json::{Value, json};

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::access::Ticket;
use crate::api::App;
use crate::model::{Error, Name, Result};

pub const ROUTES: Table = (
    Dialect::V1,
    &[
        route!(open POST "/v1/auth/login" => login),
        route!(open POST "/v1/auth/users/login" => login),
        route!(open POST "/v3/auth/user/login" => login),
        route!(open POST "/v1/auth/users/admin" => |app, call| first_admin(app, call, reply::json)),
        route!(open POST "/v3/auth/user/admin" => |app, call| first_admin(app, call, reply::result)),
    ],
);

async fn login(app: &App, call: &Call) -> Result<Response> {
    let user = call.params.text("username")?;
    let password = call.params.exact("password")?.unwrap_or_default();
    let Ticket { token, ttl, is_admin } =
        app.access.log_in(call.caller.ip(), &user, &password).await?;
    let mut response = reply::json(
        &json!({ "accessToken": token, "tokenTtl": ttl.as_secs(), "globalAdmin": is_admin, "username": user }),
    );
    let bearer = format!("Bearer {}", token.0).try_into().map_err(Error::internal)?;
    response.headers_mut().insert(AUTHORIZATION, bearer);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

async fn first_admin(app: &App, call: &Call, wrap: fn(&Value) -> Response) -> Result<Response> {
    let password = call.params.exact("password")?.unwrap_or_default();
    match app.access.add_first_admin(&call.caller, &password).await {
        Ok(password) => Ok(wrap(&json!({ "username": Name::FIRST_ADMIN, "password": password }))),
        // Nacos says this with status 200.
        Err(error @ Error::Exists(..)) => Ok(reply::enveloped(409, Some(&error.to_string()), &())),
        Err(error) => Err(error),
    }
}
