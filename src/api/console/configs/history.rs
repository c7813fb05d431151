//! A config's versions: comparing any two, going back to one, and undoing a deletion.

use super::super::diff;
use super::*;
use crate::model::{Attributes, Paging};

fn roll_back_link(key: &ConfigKey, version: &Version) -> String {
    link("/config/rollback", key, &[("revision", &version.revision.to_string())])
}

pub(super) fn undelete(v: &Visit, key: &ConfigKey, deletion: &Version) -> Markup {
    action(roll_back_link(key, deletion), v.t("Undelete", "恢复"))
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    let versions = v.app.configs.history(&v.caller, &key, Paging::ALL).await?.items;
    let Some(latest) = versions.first() else {
        let advice =
            v.t("Its main version has never been published.", "此配置还没有发布过正式版本。");
        return super::page(
            v,
            &key,
            Tab::History,
            html! {},
            empty(v.t("No history", "没有历史版本"), advice),
        );
    };
    let to = v.id("to")?.unwrap_or(latest.revision);
    let from = v.id("from")?.or(versions.iter().map(|it| it.revision).find(|&it| it < to));
    let comparison = compare(v, &key, from, to).await?;
    let page = v.paging()?.cut(&versions);
    let headings = [
        v.t("From", "从"),
        v.t("To", "到"),
        v.t("Version", "版本"),
        v.t("Change", "变更"),
        v.t("Note", "备注"),
        v.t("By", "操作者"),
        v.t("When", "时间"),
        "",
    ];
    let rows = html! {
        @for version in page.items {
            @let (name, is_latest) = (revision(version), version.revision == latest.revision);
            tr {
                @for (side, label, chosen) in [("from", headings[0], from), ("to", headings[1], Some(to))] {
                    td.narrow {
                        input type="radio" name=(side) value=(version.revision) aria-label={ (label) " " (name) }
                            checked[chosen == Some(version.revision)];
                    }
                }
                td { a.mono href=(link("/config/history", &key, &[("to", &version.revision.to_string())])) { (name) } }
                td { (change(v, version.change)) }
                td.prose { (v.language.note(&version.note)) }
                td { (author(&version.author)) }
                td { (time(version.time_ms)) }
                td.actions { @match (is_latest, version.change == ChangeKind::Deleted) {
                    (true, false) => { span.muted { (v.t("Current", "当前版本")) } }
                    _ if !may_write(v, &key) => {}
                    (true, true) => { (undelete(v, &key, version)) }
                    (false, false) => { (action(roll_back_link(&key, version), v.t("Roll back", "回滚"))) }
                    (false, true) => {}
                } }
            }
        }
    };
    let body = html! {
        form.versions data-follow {
            (hidden("ns", &v.namespace)) (hidden("group", key.group())) (hidden("dataId", key.name()))
            (hidden("page", v.paging()?.number))
            (table(v, &headings, rows))
            (pager(v, page.total)?)
        }
        (comparison)
    };
    super::page(v, &key, Tab::History, html! {}, body)
}

async fn compare(v: &Visit<'_>, key: &ConfigKey, from: Option<u64>, to: u64) -> Result<Markup> {
    let (new, new_text) = standing(v, key, to).await?;
    let (old, old_text) = match from {
        Some(from) => standing(v, key, from).await.map(|(old, text)| (Some(old), text))?,
        None => (None, String::new()),
    };
    let lines = diff::texts(v, &old_text, &new_text).await?;
    Ok(html! {
        h2 { @if let Some(old) = &old { (revision(old)) " → " } (revision(&new)) }
        @if let Some(old) = &old { (diff::attributes(v, &old.attributes, &new.attributes)) }
        (lines)
    })
}

/// A version with the content that stood after it.
async fn standing(v: &Visit<'_>, key: &ConfigKey, revision: u64) -> Result<(Version, String)> {
    let (version, text) = v.app.configs.version(&v.caller, key, revision).await?;
    let text = if version.change == ChangeKind::Deleted { String::new() } else { text };
    Ok((version, text))
}

/// What making `content` the main version would do: its differences, its faults and its reach.
pub(super) async fn replacing(
    v: &Visit<'_>,
    key: &ConfigKey,
    attributes: &Attributes,
    content: &str,
) -> Result<Markup> {
    let present = v.app.configs.get(&v.caller, key).await?;
    let lines = diff::texts(v, present.as_ref().map_or("", |it| &it.content.text), content).await?;
    let (error, reach) = (syntax_error(attributes.kind, content).await?, reach(v, key).await?);
    Ok(html! {
        (hidden("base", present.as_ref().map_or(0, |it| it.head.latest.revision)))
        @if let Some(error) = error {
            (notice("bad", html! { strong { (v.t("This version has a syntax error.", "此版本有语法错误。")) } " " (describe(v, &error)) }))
        }
        @if let Some(present) = &present { (diff::attributes(v, &present.head.latest.attributes, attributes)) }
        (lines)
        p { (reach) }
    })
}

pub async fn roll_back(v: &Visit<'_>) -> Result<Reply> {
    let (key, wanted) = (key(v)?, v.required_id("revision")?);
    if v.is_confirmed()? {
        v.app.configs.roll_back(&v.caller, key.clone(), wanted, expected(v)?).await?;
        let notice = say!(
            v,
            "The content of r{wanted} is published again.",
            "已重新发布 r{wanted} 的内容。"
        );
        return Reply::go(link("/config/listeners", &key, &[]), notice);
    }
    let (version, content) = v.app.configs.version(&v.caller, &key, wanted).await?;
    let (effect, name) = (replacing(v, &key, &version.attributes, &content).await?, key.name());
    let (title, button) = match version.change {
        ChangeKind::Deleted => {
            (say!(v, "Undelete {name}?", "恢复 {name}？"), v.t("Undelete", "恢复"))
        }
        _ => (
            say!(v, "Roll {name} back to r{wanted}?", "将 {name} 回滚到 r{wanted}？"),
            v.t("Roll back", "回滚"),
        ),
    };
    let hint = v.t(
        "This makes a new version, so no history is lost.",
        "此操作会生成一个新版本，不会丢失历史。",
    );
    Dialog::new(&title, button).wide().show(v, html! { (effect) p.hint { (hint) } })
}
