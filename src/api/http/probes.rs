//! Liveness and readiness. They need no token, and are answered while the node is still loading.

use http::StatusCode;
use serde_json::json;

use super::reply::{self, Dialect, Response};
use crate::model::Result;

pub fn answer(path: &str, readiness: impl FnOnce() -> Result<()>) -> Option<Response> {
    let ok =
        |dialect| if dialect == Dialect::V1 { reply::text("OK") } else { reply::result(&"ok") };
    let dialect = if path.starts_with("/v1/") { Dialect::V1 } else { Dialect::Result };
    match path {
        "/v1/console/health/liveness"
        | "/v2/console/health/liveness"
        | "/v3/console/health/liveness"
        | "/v3/admin/core/state/liveness"
        | "/v3/admin/core/ops/liveness" => Some(ok(dialect)),
        "/v1/console/health/readiness"
        | "/v2/console/health/readiness"
        | "/v3/console/health/readiness"
        | "/v3/admin/core/state/readiness"
        | "/v3/admin/core/ops/readiness" => {
            Some(readiness().map_or_else(|error| dialect.refusal(&error), |()| ok(dialect)))
        }
        "/actuator/health" => Some(match readiness() {
            Ok(()) => reply::json(&json!({ "status": "UP" })),
            Err(reason) => {
                let down = reply::json(&json!({ "status": "DOWN", "reason": reason.to_string() }));
                reply::with_status(StatusCode::SERVICE_UNAVAILABLE, down)
            }
        }),
        _ => None,
    }
}
