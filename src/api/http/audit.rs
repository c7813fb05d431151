//! Pages through the audit trails. Nacos has no such route.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::router::{Table, route};
use super::{Call, Dialect, Response, reply};
use crate::access::AuditQuery;
use crate::api::App;
use crate::model::{AuditRecord, Error, Result, Trail};

pub const ROUTES: Table = (Dialect::Result, &[route!(GET "/v3/admin/core/audit" => page)]);

async fn page(app: &App, call: &Call) -> Result<Response> {
    let params = &call.params;
    let limit = params.integer("limit")?.unwrap_or(100).max(0) as usize;
    let query = AuditQuery {
        trail: match &*params.text("trail")? {
            "" | "data" => Trail::Data,
            "access" => Trail::Access,
            _ => return Err(Error::invalid("trail", "must be data or access")),
        },
        before: params.integer("before")?.map(|id| id.max(0) as u64),
        limit,
        user: params.text("user")?.into_owned(),
        target: params.text("target")?.into_owned(),
    };
    let records = app.access.audit(&call.caller, query).await?;
    let next = records.last().filter(|_| records.len() == limit).map(|last| last.id);
    let records: Vec<_> = records.into_iter().map(to_json).collect();
    Ok(reply::result(&json!({ "records": records, "next": next })))
}

fn to_json(record: AuditRecord) -> serde_json::Value {
    let AuditRecord { id, time_ms, author, action, target, detail } = record;
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time_ms));
    json!({
        "id": id,
        "time": time.to_string(),
        "user": author.user,
        "ip": author.ip,
        "action": action,
        "target": target,
        "detail": detail,
    })
}
