//! The editor, for a new config, a published one or a gray version.

use super::*;
use crate::config::Config;
use crate::model::{Attributes, DEFAULT_GROUP};

const FORMATS: [&str; 7] = ["text", "yaml", "properties", "json", "toml", "xml", "html"];

/// The main version, or the gray one that the address names.
pub(super) async fn edited(v: &Visit<'_>, key: &ConfigKey) -> Result<Option<Config>> {
    match &*v.text("gray")? {
        "" => v.app.configs.get(&v.caller, key).await,
        name => v.app.configs.gray(&v.caller, key, name).await.map(Some),
    }
}

/// Without a choice, the data id's extension decides.
pub(super) fn format(v: &Visit) -> Result<ConfigType> {
    Ok(match &*v.text("type")? {
        "" => syntax::infer_type(&v.text("dataId")?),
        name => ConfigType::named(name),
    })
}

/// As JSON, since HTML cannot carry a carriage return or a NUL through a text area.
pub(super) fn source(content: &str) -> String {
    serde_json::Value::from(content).to_string()
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    let Some(Config { head, content, gray }) = edited(v, &key).await? else {
        let tab = match v.app.configs.history_head(&v.caller, &key)? {
            _ if !v.app.configs.grays_of(&v.caller, &key)?.is_empty() => "/config/gray",
            Some(_) => "/config/history",
            None => return Err(not_found(&key)),
        };
        return Ok(Reply::Redirect(link(tab, &key, &[])));
    };
    let (latest, is_writable) = (&head.latest, may_write(v, &key));
    let kind = latest.attributes.kind.name();
    let formats = FORMATS.into_iter().chain((!FORMATS.contains(&kind)).then_some(kind));
    let body = html! {
        @if let Some(gray) = &gray {
            (notice("warn", html! { (v.t("You are editing the gray version for ", "正在编辑灰度版本，目标：")) code { (gray.target) } }))
        } @else if !v.app.configs.grays_of(&v.caller, &key)?.is_empty() {
            (notice("info", html! {
                a href=(link("/config/gray", &key, &[])) { (v.t(
                    "A gray release is running. Its clients do not get the content below.",
                    "灰度发布进行中，灰度客户端不会收到以下内容。",
                )) }
            }))
        }
        @if !latest.attributes.encrypted_data_key.is_empty() {
            (notice("warn", v.t(
                "A client encrypted this content. If you change it here, clients cannot decrypt it.",
                "此内容由客户端加密，在这里修改会导致客户端无法解密。",
            )))
        }
        form.editing method="post" action=(link("/config/publish", &key, &[("gray", &v.text("gray")?)])) {
            (hidden("base", latest.revision))
            fieldset.attributes disabled[!is_writable] {
                (select(v.t("Format", "格式"), "type", kind, formats.map(|it| (it, it))))
                (attributes(v, &latest.attributes))
            }
            (editor(v, &content.text, is_writable, html! { (byline(v, latest)) }))
        }
    };
    super::page(v, &key, Tab::Content, html! {}, body)
}

pub async fn blank(v: &Visit<'_>) -> Result<Reply> {
    let title = v.t("New config", "新建配置");
    let formats =
        [("", v.t("By extension", "按扩展名"))].into_iter().chain(FORMATS.map(|it| (it, it)));
    let body = html! {
        (heading(html! { span.crumbs { a href=(v.url("/configs", &[])) { (Section::Configs.name(v)) } } (title) }, html! {}))
        form.editing method="post" action=(v.url("/config/publish", &[])) {
            (hidden("base", 0))
            div.pair {
                (field("Data ID", html! { input name="dataId" placeholder="app.yaml" autocomplete="off" required autofocus; }))
                (required_input(v.t("Group", "分组"), "group", DEFAULT_GROUP))
            }
            fieldset.attributes {
                (select(v.t("Format", "格式"), "type", "", formats))
                (attributes(v, &Attributes::default()))
            }
            (editor(v, "", true, html! {}))
        }
    };
    Section::Configs.page(v, title, body)
}

fn attributes(v: &Visit, attributes: &Attributes) -> Markup {
    html! {
        (input(v.t("Description", "描述"), "description", &attributes.description))
        (input(v.t("Tags, with commas", "标签（逗号分隔）"), "tags", &attributes.tags))
        (input(v.t("Application", "应用"), "app", &attributes.app))
    }
}

fn editor(v: &Visit, content: &str, is_writable: bool, byline: Markup) -> Markup {
    html! {
        div.editor data-source=(source(content)) data-check=(url("/config/check", &[])) {
            div.surface {
                div.gutter aria-hidden="true" { pre {} }
                div.text {
                    pre.paint aria-hidden="true" {}
                    textarea wrap="off" spellcheck="false" autocapitalize="off" autocomplete="off" readonly[!is_writable]
                        aria-label=(v.t("Content", "内容")) aria-describedby="editor-keys" {}
                }
            }
            footer {
                span.verdict role="status" {}
                span.grow {}
                span id="editor-keys" { (v.t("Tab indents; Esc, then Tab leaves", "Tab 缩进；先按 Esc 再按 Tab 可移出")) }
                span.caret.mono {}
            }
        }
        (error_slot())
        div.row {
            (byline)
            span.grow {}
            @if is_writable {
                button.primary aria-keyshortcuts="Control+S Meta+S" { (v.t("Review and publish", "检查并发布")) }
            } @else {
                span.muted { (v.t("You may read this config, but not change it.", "你只有此配置的读取权限。")) }
            }
        }
    }
}

pub(super) fn go_to(error: &SyntaxError, label: &str) -> Markup {
    html! { button.link type="button" data-line=(error.line) data-column=(error.column) { (label) } }
}

/// The verdict under the editor.
pub async fn check(v: &Visit<'_>) -> Result<Reply> {
    let (kind, content) = (format(v)?, v.exact("content")?);
    v.app.limits.check_config(&content)?;
    let name = kind.name().to_uppercase();
    Ok(Reply::Part(match kind {
        ConfigType::Text | ConfigType::Html | ConfigType::Unset => html! {},
        _ if content.trim().is_empty() => html! {},
        _ => match syntax_error(kind, &content).await? {
            Some(error) => status("bad", go_to(&error, &describe(v, &error))),
            None => status("good", say!(v, "Valid {name}", "{name} 语法正确")),
        },
    }))
}
