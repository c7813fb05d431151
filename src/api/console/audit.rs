//! Who changed what, when and from where.

use super::prelude::*;
use super::visit::PAGE_SIZE;
use crate::access::AuditQuery;
use crate::model::Trail;

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let (is_access, before) = (v.flag("access")?, v.id("before")?);
    let query = AuditQuery {
        trail: if is_access { Trail::Access } else { Trail::Data },
        before,
        limit: PAGE_SIZE,
        user: v.text("user")?.into(),
        target: v.text("target")?.into(),
    };
    let records = v.app.access.audit(&v.caller, query).await?;
    let older = records.get(PAGE_SIZE - 1).map(|last| v.here_with("before", &last.id.to_string()));
    let (target, user) = (v.t("Target", "对象"), v.t("User", "用户"));
    let headings = [
        v.t("When", "时间"),
        v.t("By", "操作者"),
        v.t("Action", "操作"),
        target,
        v.t("Detail", "详情"),
    ];
    let body = html! {
        (tabs([
            (v.url("/audit", &[]), v.t("Configs and services", "配置与服务"), !is_access),
            (v.url("/audit", &[("access", "true")]), v.t("Users and roles", "用户与角色"), is_access),
        ]))
        (filters(v, &[("target", target), ("user", user)], hidden("access", is_access))?)
        @if records.is_empty() {
            (empty(v.t("No records", "没有记录"), v.t(
                "Each change is recorded here, with who made it and from where.",
                "每次变更及其操作者和来源地址都会记录在这里。",
            )))
        } @else {
            (table(v, &headings, html! {
                @for record in &records {
                    tr {
                        td { (time(record.time_ms)) }
                        td { (author(&record.author)) }
                        td { code { (record.action) } }
                        td.prose { @for part in record.target.split_inclusive('/') { (part) wbr; } }
                        td.prose.muted { (v.language.note(&record.detail)) }
                    }
                }
            }))
        }
        div.pager {
            span.grow {}
            @if before.is_some() { a.button href=(v.here_with("before", "")) { (v.t("Newest", "最新")) } }
            @if let Some(older) = older { a.button rel="next" href=(older) { (v.t("Older", "更早")) } }
        }
    };
    Section::Audit.front(v, html! {}, body)
}
