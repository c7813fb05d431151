//! The pages about configs, and what they share.

pub mod compare;
pub mod editor;
pub mod gray;
pub mod history;
pub mod list;
pub mod listeners;
pub mod publish;
pub mod transfer;

use std::sync::Arc;

use super::prelude::*;
use crate::config::syntax::{self, SyntaxError};
use crate::model::{ChangeKind, ConfigKey, ConfigType, Expected, Head, Subject, Version};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Content,
    Listeners,
    History,
    Gray,
    Compare,
}

fn key(v: &Visit) -> Result<ConfigKey> {
    ConfigKey::new(v.namespace.as_str(), &v.text("group")?, &v.text("dataId")?)
}

pub fn link(path: &str, key: &ConfigKey, more: &[(&str, &str)]) -> String {
    let [namespace, group, data_id] = key.parts();
    url(path, &[&[("ns", namespace), ("group", group), ("dataId", data_id)], more].concat())
}

fn may_write(v: &Visit, key: &ConfigKey) -> bool {
    v.caller.may(Action::Write, Resource::Config(key))
}

fn not_found(key: &ConfigKey) -> Error {
    Error::NotFound(Subject::Config, key.to_string())
}

/// `None` if it does not exist or has been deleted.
fn present(v: &Visit, key: &ConfigKey) -> Result<Option<Arc<Head>>> {
    Ok(v.app.configs.history_head(&v.caller, key)?.filter(|head| !head.is_deleted()))
}

/// The revision that the visitor was looking at, or 0 for no config.
fn expected(v: &Visit) -> Result<Expected> {
    Ok(Expected::revision(Some(v.required_id("base")?)))
}

pub fn change(v: &Visit, change: ChangeKind) -> Markup {
    match change {
        ChangeKind::Created => badge("good", v.t("Created", "创建")),
        ChangeKind::Updated => badge("info", v.t("Updated", "更新")),
        ChangeKind::Deleted => badge("bad", v.t("Deleted", "删除")),
    }
}

fn revision(version: &Version) -> String {
    format!("r{}", version.revision)
}

fn byline(v: &Visit, version: &Version) -> Markup {
    html! {
        span.byline {
            span.mono { (revision(version)) } span { (author(&version.author)) } (time(version.time_ms))
            @if !version.note.is_empty() { q { (v.language.note(&version.note)) } }
        }
    }
}

async fn syntax_error(kind: ConfigType, content: &str) -> Result<Option<SyntaxError>> {
    let content = content.to_owned();
    super::off_thread(move || syntax::check(kind, &content).err()).await
}

fn describe(v: &Visit, SyntaxError { line, column, message }: &SyntaxError) -> String {
    let message = v.language.reason(message);
    say!(v, "Line {line}, column {column}: {message}", "第 {line} 行第 {column} 列：{message}")
}

fn force_box(v: &Visit) -> Markup {
    html! {
        label.check {
            input type="checkbox" name="force" value="true" required;
            (v.t("Publish anyway, though clients may fail to read it", "仍然发布，即使客户端可能无法解析"))
        }
    }
}

/// Says whom a change reaches.
async fn reach(v: &Visit<'_>, key: &ConfigKey) -> Result<String> {
    Ok(match v.app.configs.listeners_of(&v.caller, key).await?.listeners.len() {
        0 => v.t("No client is listening now.", "当前没有客户端在监听。").to_owned(),
        1 => v.t("1 client is listening.", "有 1 个客户端正在监听。").to_owned(),
        clients => say!(v, "{clients} clients are listening.", "有 {clients} 个客户端正在监听。"),
    })
}

/// One of a config's pages.
fn page(v: &Visit, key: &ConfigKey, tab: Tab, actions: Markup, body: Markup) -> Result<Reply> {
    let head = v.app.configs.history_head(&v.caller, key)?;
    let grays = v.app.configs.grays_of(&v.caller, key)?.len();
    let gray = format!("{} ({grays})", v.t("Gray release", "灰度发布"));
    let all = [
        (Tab::Content, "/config", v.t("Content", "内容")),
        (Tab::Listeners, "/config/listeners", v.t("Listeners", "监听者")),
        (Tab::History, "/config/history", v.t("History", "历史")),
        (Tab::Gray, "/config/gray", gray.trim_end_matches(" (0)")),
        (Tab::Compare, "/config/compare", v.t("Compare", "对比")),
    ];
    let is_deleted = head.as_ref().is_some_and(|head| head.is_deleted());
    let title = html! {
        (trail(v, Section::Configs, "/configs", key.group(), key.name()))
        @if is_deleted { (badge("bad", v.t("Deleted", "已删除"))) }
    };
    let actions = html! {
        (actions)
        @if head.is_some() && !is_deleted && may_write(v, key) {
            (dangerous_action(link("/config/delete", key, &[]), v.t("Delete", "删除")))
        }
    };
    let body = html! {
        (heading(title, actions))
        (tabs(all.map(|(it, path, label)| (link(path, key, &[]), label, it == tab))))
        (body)
    };
    Section::Configs.page(v, key.name(), body)
}

fn can_be_undeleted(v: &Visit) -> &'static str {
    v.t(
        "History outlives a deletion for a time, and until then it can be undone from the Deleted tab.",
        "删除后历史版本会保留一段时间，期间可在“已删除”中恢复。",
    )
}

pub async fn delete(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    let name = key.name();
    if v.is_confirmed()? {
        v.app.configs.remove_if(&v.caller, key.clone(), expected(v)?).await?;
        return Reply::go(v.url("/configs", &[]), say!(v, "Deleted {name}.", "已删除 {name}。"));
    }
    let head = present(v, &key)?.ok_or_else(|| not_found(&key))?;
    let (reach, grays) = (reach(v, &key).await?, v.app.configs.grays_of(&v.caller, &key)?.len());
    let body = html! {
        (hidden("base", head.latest.revision))
        p.mono { (key) }
        p { strong { (reach) } " " (v.t("Listeners are told that it is gone.", "监听者会收到配置已删除的通知。")) }
        @if grays > 0 { p { (say!(v, "Its gray versions ({grays}) stop too.", "其 {grays} 个灰度版本也会停止。")) } }
        p.hint { (can_be_undeleted(v)) }
    };
    Dialog::dangerous(&say!(v, "Delete {name}?", "删除 {name}？"), v.t("Delete", "删除"))
        .show(v, body)
}
