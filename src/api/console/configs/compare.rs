//! Comparing with another namespace: all configs, or one.

use super::super::diff;
use super::*;
use crate::config::Likeness;
use crate::model::Namespace;

/// The namespace in the address, or else the first other one, with a form to choose another.
fn other(v: &Visit, fields: Markup) -> Result<(Option<Namespace>, Markup)> {
    let mut all = v.app.namespaces.list(&v.caller, &v.app.naming);
    all.retain(|it| it.id != v.namespace);
    let chosen = match &*v.text("with")? {
        "" => all.first().map(|it| it.id.clone()),
        id => Some(Namespace::new(id)?),
    };
    let Some(id) = &chosen else {
        let advice =
            v.t("There is no other namespace to compare with.", "没有可供对比的其他命名空间。");
        return Ok((None, empty(v.t("Only one namespace", "只有一个命名空间"), advice)));
    };
    let options = all.iter().map(|it| (it.id.as_str(), &*it.info.name));
    let form = html! {
        form.filters data-follow {
            (hidden("ns", &v.namespace))
            (select(v.t("Compare with", "对比目标"), "with", id.as_str(), options))
            (fields)
        }
    };
    Ok((chosen, form))
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let shows_same = v.flag("same")?;
    let (other, form) = other(
        v,
        checkbox(v.t("Show identical ones too", "同时显示相同的配置"), "same", shows_same),
    )?;
    let mut result = html! {};
    if let Some(other) = other {
        let mut pairs = v.app.configs.compare(&v.caller, &v.namespace, &other).await?;
        pairs.retain(|(_, likeness)| shows_same || *likeness != Likeness::Same);
        let (page, own) = (v.paging()?.cut(pairs), &v.namespace);
        let rows = html! {
            @for (found, likeness) in &page.items {
                @let (key, is_ours) = (&found.key, *likeness != Likeness::OnlyThere);
                @let to = if is_ours { link("/config/compare", key, &[("with", other.as_str())]) } else { link("/config", key, &[]) };
                tr {
                    td.lead {
                        @if is_ours { (list::tick(v, found)) } @else { input type="checkbox" disabled aria-hidden="true"; }
                        a href=(to) { (key.name()) }
                    }
                    td { (key.group()) }
                    td { @match likeness {
                        Likeness::Same => { (badge("good", v.t("Identical", "相同"))) }
                        Likeness::Different => { (badge("warn", v.t("Different", "不同"))) }
                        Likeness::OnlyHere => { (badge("info", say!(v, "Only in {own}", "仅在 {own}"))) }
                        Likeness::OnlyThere => { (badge("plain", say!(v, "Only in {other}", "仅在 {other}"))) }
                    } }
                }
            }
        };
        result = html! {
            @if page.total == 0 {
                (empty(v.t("No differences", "没有差异"), v.t("Both namespaces hold the same configs.", "两个命名空间的配置完全相同。")))
            } @else {
                form method="post" action=(clone_link(v, &other, "")) {
                    (list::selection(v, html! { button { (say!(v, "Clone to {other}", "克隆到 {other}")) } }))
                    (table(v, &["Data ID", v.t("Group", "分组"), v.t("Comparison", "对比结果")], rows))
                }
                (pager(v, page.total)?)
            }
        };
    }
    Section::Configs.front(v, html! {}, html! { (list::list_tabs(v, "compare")) (form) (result) })
}

fn clone_link(v: &Visit, to: &Namespace, id: &str) -> String {
    v.url("/configs/clone", &[("to", to.as_str()), ("policy", "overwrite"), ("ids", id)])
}

pub async fn one(v: &Visit<'_>) -> Result<Reply> {
    let (key, configs) = (key(v)?, &v.app.configs);
    let (other, form) =
        other(v, html! { (hidden("group", key.group())) (hidden("dataId", key.name())) })?;
    let Some(other) = other else { return super::page(v, &key, Tab::Compare, html! {}, form) };
    let twin = ConfigKey::new(other.as_str(), key.group(), key.name())?;
    let (ours, theirs) =
        (configs.get(&v.caller, &key).await?, configs.get(&v.caller, &twin).await?);
    let [old, new] = [&theirs, &ours].map(|it| it.as_ref().map_or("", |it| &it.content.text));
    let lines = diff::texts(v, old, new).await?;
    let body = html! {
        (form)
        div.heading {
            h2 { del { (other) } " → " ins { (v.namespace) } }
            @if let Some(ours) = ours.as_ref().filter(|_| may_write(v, &twin)) {
                (action(clone_link(v, &other, &ours.head.id.to_string()), &say!(v, "Clone to {other}", "克隆到 {other}")))
            }
        }
        @match (&theirs, &ours) {
            (None, _) => { (notice("plain", say!(v, "{other} has no such config.", "{other} 中没有此配置。"))) }
            (Some(old), Some(new)) => { (diff::attributes(v, &old.head.latest.attributes, &new.head.latest.attributes)) }
            (Some(_), None) => {}
        }
        (lines)
    };
    super::page(v, &key, Tab::Compare, html! {}, body)
}
