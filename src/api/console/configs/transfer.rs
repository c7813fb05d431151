//! Export, and import and clone with their previews.

use super::*;
use crate::config::{Destination, Fate, Layout, Original, Policy, Report, Selection};
use crate::model::{Namespace, wall_ms};

const MOST_BROKEN_NAMED: usize = 10;

pub async fn export(v: &Visit<'_>) -> Result<Reply> {
    let selection = match list::ids(v)? {
        ids if ids.is_empty() => Selection::Matching(v.namespace.clone(), list::query(v)?),
        ids => Selection::Ids(ids),
    };
    let archive = v.app.configs.export(&v.caller, selection, Layout::V2).await?;
    let pieces = futures_util::stream::iter([Ok(archive.into())]);
    Reply::file(&format!("configs-{}", v.namespace), wall_ms(), "zip", pieces)
}

fn policies(v: &Visit) -> Markup {
    let options =
        [("skip", v.t("Keep it", "保留原配置")), ("overwrite", v.t("Overwrite it", "覆盖原配置"))];
    select(v.t("If a config exists already", "配置已存在时"), "policy", "skip", options)
}

/// `None` until the first dialog has been filled in.
fn destination(v: &Visit, namespace: Namespace) -> Result<Option<Destination>> {
    let policy = match &*v.text("policy")? {
        "" => return Ok(None),
        "skip" => Policy::Skip,
        "overwrite" => Policy::Overwrite,
        _ => return Err(Error::invalid("policy", "must be skip or overwrite")),
    };
    Ok(Some(Destination { namespace, policy, preview: !v.is_confirmed()? }))
}

pub async fn import(v: &Visit<'_>) -> Result<Reply> {
    let namespace = &v.namespace;
    let (title, button) =
        (say!(v, "Import into {namespace}", "导入到 {namespace}"), v.t("Import", "导入"));
    let Some(mut to) = destination(v, namespace.clone())? else {
        let label =
            v.t("A ZIP file exported from Nacre or Nacos", "从 Nacre 或 Nacos 导出的 ZIP 文件");
        let body = html! { (field(label, html! { input type="file" accept=".zip" required; })) (policies(v)) };
        return Dialog::new(&title, v.t("Preview", "预览")).leading_on().show(v, body);
    };
    let broken = v.app.configs.broken_in(v.call.body.clone(), namespace.clone()).await?;
    to.preview |= !broken.is_empty() && !v.flag("force")?;
    let is_done = !to.preview;
    let report = v.app.configs.import(&v.caller, v.call.body.clone(), to).await?;
    let warning = html! {
        @if !broken.is_empty() && !is_done {
            (notice("bad", html! {
                @let number = broken.len();
                p { strong { (say!(v, "Configs with a syntax error: {number}.", "有 {number} 个配置存在语法错误。")) } }
                @for (key, error) in broken.iter().take(MOST_BROKEN_NAMED) { p { code { (key.name()) } " " (describe(v, error)) } }
                (force_box(v))
            }))
        }
    };
    show(v, Dialog::new(&title, button), &report, is_done, warning)
}

pub async fn clone(v: &Visit<'_>) -> Result<Reply> {
    let (namespace, button) = (Namespace::new(&v.text("to")?)?, v.t("Clone", "克隆"));
    let title = say!(v, "Clone to {namespace}", "克隆到 {namespace}");
    let Some(to) = destination(v, namespace)? else {
        let all = v.app.namespaces.list(&v.caller, &v.app.naming);
        let first_other =
            all.iter().find(|it| it.id != v.namespace).map_or("", |it| it.id.as_str());
        let options = all.iter().map(|it| (it.id.as_str(), &*it.info.name));
        let body = html! {
            (select(v.t("To the namespace", "目标命名空间"), "to", first_other, options))
            (input(v.t("To the group (the same if left empty)", "目标分组（留空则不变）"), "toGroup", ""))
            (policies(v))
        };
        return Dialog::new(button, v.t("Preview", "预览")).leading_on().show(v, body);
    };
    let group = v.text("toGroup")?;
    let original = |id| Original { id, group: group.to_string(), data_id: String::new() };
    let originals = list::ids(v)?.into_iter().map(original).collect();
    let report = v.app.configs.clone_to(&v.caller, originals, to).await?;
    show(v, Dialog::new(&title, button), &report, v.is_confirmed()?, html! {})
}

/// The preview, or afterwards the result.
fn show(
    v: &Visit,
    dialog: Dialog,
    Report { configs, refused }: &Report,
    is_done: bool,
    warning: Markup,
) -> Result<Reply> {
    let word = |fate: &Fate| match fate {
        Fate::Failed(_) => (0, "bad", v.t("Refused", "失败")),
        Fate::Overwritten => (1, "warn", v.t("Overwrite", "覆盖")),
        Fate::Created => (2, "good", v.t("Create", "新建")),
        Fate::Skipped => (3, "plain", v.t("Skip", "跳过")),
        Fate::Unchanged => (4, "plain", v.t("Identical", "相同")),
    };
    let mut rows: Vec<_> = configs.iter().map(|(key, fate)| (word(fate), key, fate)).collect();
    rows.sort_by_key(|row| row.0.0);
    let number =
        |wanted: fn(&Fate) -> bool| configs.iter().filter(|(_, fate)| wanted(fate)).count();
    let written = number(|fate| matches!(fate, Fate::Created | Fate::Overwritten));
    let summary = say!(v, "Configs written: {written}.", "已写入 {written} 个配置。");
    if is_done && number(|fate| matches!(fate, Fate::Failed(_))) == 0 {
        return Reply::done(summary);
    }
    let body = html! {
        (warning)
        @if is_done { (notice("bad", html! { (summary) " " (v.t("Some were refused.", "部分配置写入失败。")) })) }
        div.row {
            @for alike in rows.chunk_by(|a, b| a.0 == b.0) {
                @let (_, tone, word) = alike[0].0;
                (badge(tone, format!("{word} {}", count(alike.len()))))
            }
            @if !refused.is_empty() { (badge("bad", format!("{} {}", v.t("Left out", "无法识别"), count(refused.len())))) }
        }
        (table(v, &["Data ID", v.t("Group", "分组"), v.t("Action", "操作")], html! {
            @for it in refused.iter().take(MOST_PREVIEWED) {
                tr { td.prose { (it.name) } td {} td.prose { (badge("bad", v.t("Left out", "无法识别"))) " " (v.language.reason(&it.reason)) } }
            }
            @for ((_, tone, word), key, fate) in rows.iter().take(MOST_PREVIEWED) {
                tr {
                    td { (key.name()) }
                    td { (key.group()) }
                    td.prose { (badge(tone, word)) @if let Fate::Failed(error) = fate { " " (v.language.explain(error)) } }
                }
            }
        }))
        (unlisted(v, rows.len()))
    };
    dialog
        .dangerous_if(number(|fate| *fate == Fate::Overwritten) > 0)
        .only_to_read(is_done || written == 0)
        .wide()
        .show(v, body)
}
