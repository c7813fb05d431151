//! Finding configs, and deleting several at once.

use super::*;
use crate::api::scalar;
use crate::config::{Found, Query, Write};
use crate::model::{Pattern, Set};

pub(super) fn list_tabs(v: &Visit, present: &str) -> Markup {
    tabs([
        (v.url("/configs", &[]), v.t("Published", "已发布"), present == "published"),
        (v.url("/configs", &[("deleted", "true")]), v.t("Deleted", "已删除"), present == "deleted"),
        (
            v.url("/configs/compare", &[]),
            v.t("Compare namespaces", "对比命名空间"),
            present == "compare",
        ),
    ])
}

const SEARCH_FIELDS: [&str; 4] = ["q", "group", "tag", "content"];

pub(super) fn query(v: &Visit) -> Result<Query> {
    Ok(Query {
        data_id: Pattern::containing(&v.text("q")?),
        group: Pattern::containing(&v.text("group")?),
        tags: v
            .text("tag")?
            .split(',')
            .map(str::trim)
            .filter(|tag| !tag.is_empty())
            .map(Into::into)
            .collect(),
        content: Pattern::containing(&v.text("content")?),
        deleted: v.flag("deleted")?,
        ..Query::default()
    })
}

/// Of the rows that are ticked.
pub(super) fn ids(v: &Visit) -> Result<Vec<u64>> {
    v.text("ids")?.split(',').filter_map(|id| scalar::id("ids", id).transpose()).collect()
}

pub(super) fn tick(v: &Visit, found: &Found) -> Markup {
    let name = found.key.name();
    html! { input type="checkbox" name="ids" value=(found.head.id) aria-label=(say!(v, "Select {name}", "选择 {name}")); }
}

/// Holds the buttons that act on the ticked rows.
pub(super) fn selection(v: &Visit, buttons: Markup) -> Markup {
    html! {
        div.selection {
            label.check { input type="checkbox" data-select-all; (v.t("Select all on this page", "全选本页")) }
            (buttons)
        }
        (error_slot())
    }
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let query = query(v)?;
    let deleted = query.deleted;
    let page = v.app.configs.search(&v.caller, &v.namespace, query, v.paging()?).await?;
    let typed = SEARCH_FIELDS.into_iter().map(|name| Ok((name, v.text(name)?)));
    let typed = typed.collect::<Result<Vec<_>>>()?;
    let search: Vec<_> = typed.iter().map(|(name, text)| (*name, &**text)).collect();
    let labels = ["Data ID", v.t("Group", "分组"), v.t("Tag", "标签"), v.t("Content", "内容")];
    let actions = html! {
        (action(v.url("/configs/import", &[]), v.t("Import", "导入")))
        @if page.total > 0 && !deleted { (action(v.url("/configs/export", &search), v.t("Export all found", "导出全部结果"))) }
        a.button.primary href=(v.url("/config/new", &[])) { (v.t("New config", "新建配置")) }
    };
    let body = html! {
        (list_tabs(v, if deleted { "deleted" } else { "published" }))
        (filters(v, &Vec::from_iter(SEARCH_FIELDS.into_iter().zip(labels)), html! { @if deleted { (hidden("deleted", true)) } })?)
        @if page.total > 0 {
            @if deleted { (deleted_rows(v, &page.items)) } @else { (rows(v, &page.items)) }
            (pager(v, page.total)?)
        } @else if search.iter().any(|(_, text)| !text.is_empty()) {
            (nothing_matches(v))
        } @else if deleted {
            (empty(v.t("Nothing has been deleted", "没有已删除的配置"), can_be_undeleted(v)))
        } @else {
            (empty(v.t("No configs in this namespace", "此命名空间还没有配置"), v.t(
                "Create one, or import a ZIP file from Nacos.",
                "新建一个配置，或导入从 Nacos 导出的 ZIP 文件。",
            )))
            (gray_only(v, &[]))
        }
    };
    Section::Configs.front(v, actions, body)
}

/// Names the gray releases that no row shows, so that none is forgotten.
fn gray_only(v: &Visit, shown: &[Found]) -> Markup {
    const MOST: usize = 20;
    let mut keys: Vec<_> =
        v.app.configs.grays_in(&v.caller, &v.namespace).into_iter().map(|it| it.0).collect();
    keys.dedup();
    keys.retain(|key| shown.iter().all(|found| found.key != *key));
    html! {
        @if !keys.is_empty() {
            p.hint.row {
                (v.t("Also in gray release:", "其他灰度中的配置："))
                @for key in keys.iter().take(MOST) { a href=(link("/config/gray", key, &[])) { (key.name()) } }
                @if keys.len() > MOST { "…" }
            }
        }
    }
}

fn rows(v: &Visit, all: &[Found]) -> Markup {
    let in_gray: Set<_> =
        v.app.configs.grays_in(&v.caller, &v.namespace).into_iter().map(|it| it.0).collect();
    let headings = [
        "Data ID",
        v.t("Group", "分组"),
        v.t("Format", "格式"),
        v.t("Tags", "标签"),
        v.t("#Size", "#大小"),
        v.t("Changed", "修改时间"),
    ];
    html! {
        form method="post" {
            (selection(v, html! {
                button formaction=(v.url("/configs/clone", &[])) { (v.t("Clone", "克隆")) }
                button formaction=(v.url("/configs/export", &[])) { (v.t("Export", "导出")) }
                button.danger formaction=(v.url("/configs/delete", &[])) { (v.t("Delete", "删除")) }
            }))
            (table(v, &headings, html! {
                @for found in all {
                    @let (key, latest) = (&found.key, &found.head.latest);
                    tr {
                        td.lead {
                            (tick(v, found))
                            a href=(link("/config", key, &[])) { (key.name()) }
                            @if in_gray.contains(key) { a.badge.warn href=(link("/config/gray", key, &[])) { (v.t("Gray", "灰度中")) } }
                            @if !latest.attributes.description.is_empty() { small { (latest.attributes.description) } }
                        }
                        td { (key.group()) }
                        td.muted { (latest.attributes.kind.name()) }
                        td.prose { @for tag in latest.attributes.tags() { a.badge.plain href=(v.here_with("tag", tag)) { (tag) } } }
                        td.number { (size(latest.fingerprint.bytes)) }
                        td { (time(latest.time_ms)) }
                    }
                }
            }))
        }
        (gray_only(v, all))
    }
}

fn deleted_rows(v: &Visit, all: &[Found]) -> Markup {
    let headings =
        ["Data ID", v.t("Group", "分组"), v.t("Deleted", "删除时间"), v.t("By", "操作者"), ""];
    let rows = html! {
        @for Found { key, head } in all {
            tr {
                td { a href=(link("/config/history", key, &[])) { (key.name()) } }
                td { (key.group()) }
                td { (time(head.latest.time_ms)) }
                td { (author(&head.latest.author)) }
                td.actions { @if may_write(v, key) { (history::undelete(v, key, &head.latest)) } }
            }
        }
    };
    table(v, &headings, rows)
}

/// All of them or none, and only as the dialog showed them.
pub async fn delete(v: &Visit<'_>) -> Result<Reply> {
    let found = v.app.configs.with_ids(&v.caller, Action::Write, &ids(v)?).await?;
    let mut all: Vec<_> = found.into_values().collect();
    all.sort_by(|a, b| a.key.cmp(&b.key));
    let (Some(newest), number) = (all.iter().map(|it| it.head.latest.revision).max(), all.len())
    else {
        return Reply::mistake(v.t("Select at least one config.", "请至少选择一个配置。"));
    };
    // Revisions rise across all configs, so a change to any of them shows in the newest.
    if v.is_confirmed()? && v.id("newest")? == Some(newest) {
        let remove =
            |it: Found| (it.key, Write::Remove(Expected::Revision(it.head.latest.revision)));
        v.app.configs.write_all(&v.caller, all.into_iter().map(remove).collect()).await?;
        return Reply::done(say!(v, "Configs deleted: {number}.", "已删除 {number} 个配置。"));
    }
    all.truncate(MOST_PREVIEWED);
    let reaches =
        futures_util::future::try_join_all(all.iter().map(|it| reach(v, &it.key))).await?;
    let body = html! {
        (hidden("newest", newest))
        @if v.is_confirmed()? {
            (notice("warn", v.t("One of these has just been changed, so none was deleted.", "其中有配置刚被修改，因此尚未删除。")))
        }
        (table(v, &["Data ID", v.t("Group", "分组"), v.t("Listeners", "监听者")], html! {
            @for (it, reach) in all.iter().zip(reaches) { tr { td { (it.key.name()) } td { (it.key.group()) } td { (reach) } } }
        }))
        (unlisted(v, number))
        p.hint { (can_be_undeleted(v)) }
    };
    Dialog::dangerous(
        &say!(v, "Delete the selected configs ({number})?", "删除所选的 {number} 个配置？"),
        v.t("Delete", "删除"),
    )
    .wide()
    .show(v, body)
}
