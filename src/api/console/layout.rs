//! The frame around every page.

use http::StatusCode;
use maud::DOCTYPE;

use super::prelude::*;
use super::{assets, session};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Configs,
    Services,
    Namespaces,
    Clients,
    Cluster,
    Storage,
    Access,
    Audit,
}

impl Section {
    const FOR_ALL: [Self; 4] = [Self::Overview, Self::Configs, Self::Services, Self::Namespaces];
    const FOR_ADMINS: [Self; 5] =
        [Self::Clients, Self::Cluster, Self::Storage, Self::Access, Self::Audit];

    /// Its path, its icon, and the key that leads there after `g`.
    fn place(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Overview => ("", "overview", "o"),
            Self::Configs => ("/configs", "config", "c"),
            Self::Services => ("/services", "service", "s"),
            Self::Namespaces => ("/namespaces", "namespace", "n"),
            Self::Clients => ("/clients", "client", "l"),
            Self::Cluster => ("/cluster", "cluster", "m"),
            Self::Storage => ("/storage", "storage", "b"),
            Self::Access => ("/users", "access", "u"),
            Self::Audit => ("/audit", "audit", "a"),
        }
    }

    pub fn name(self, v: &Visit) -> &'static str {
        match self {
            Self::Overview => v.t("Overview", "概览"),
            Self::Configs => v.t("Configs", "配置"),
            Self::Services => v.t("Services", "服务"),
            Self::Namespaces => v.t("Namespaces", "命名空间"),
            Self::Clients => v.t("Clients", "客户端"),
            Self::Cluster => v.t("Cluster", "集群"),
            Self::Storage => v.t("Storage", "存储"),
            Self::Access => v.t("Access", "权限"),
            Self::Audit => v.t("Audit trail", "审计日志"),
        }
    }

    /// The section's front page, under its name and beside its `actions`.
    pub fn front(self, v: &Visit, actions: Markup, body: Markup) -> Result<Reply> {
        self.page(v, self.name(v), html! { (heading(html! { (self.name(v)) }, actions)) (body) })
    }

    pub fn page(self, v: &Visit, title: &str, body: Markup) -> Result<Reply> {
        Ok(Reply::Page(frame(v, Some(self), title, body)))
    }
}

pub fn failure(v: &Visit, status: StatusCode, message: &str) -> Markup {
    let title = match status {
        StatusCode::NOT_FOUND => v.t("Not found", "未找到"),
        StatusCode::FORBIDDEN => v.t("Not allowed", "没有权限"),
        _ => v.t("This page cannot be shown", "无法显示此页面"),
    };
    let body = html! {
        div.card.empty {
            h1 { (title) }
            p { (message) }
            a.button href=(v.url("", &[])) { (v.t("Go to the overview", "返回概览")) }
        }
    };
    frame(v, None, title, body)
}

pub fn document(v: &Visit, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang=(v.t("en", "zh-CN")) data-theme=[session::cookie(v.call, session::THEME)] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Nacre" }
                link rel="icon" href=(assets::url("logo.svg"));
                @for styles in ["base.css", "parts.css", "code.css"] {
                    link rel="stylesheet" href=(assets::url(styles));
                }
                script type="module" src=(assets::url("console.js")) {}
            }
            body {
                noscript { p.notice.warn { (v.t("Changing anything needs JavaScript.", "修改操作需要启用 JavaScript。")) } }
                (body)
                dialog aria-labelledby="dialog-title" {}
                div id="toast" role="status" {}
                div.notice.bad id="unreachable" role="alert" hidden {
                    (v.t("The server does not answer. What you see may be out of date.", "服务器没有响应，页面内容可能已过时。"))
                }
            }
        }
    }
}

pub fn logo() -> Markup {
    html! { img src=(assets::url("logo.svg")) alt="" width="24" height="24"; }
}

pub fn preferences(v: &Visit) -> Markup {
    let choose = |choice| url("/prefer", &[("choice", choice)]);
    let (dark, light) = (v.t("Dark mode", "深色模式"), v.t("Light mode", "浅色模式"));
    html! {
        button.quiet data-post=(choose(v.t("zh", "en"))) lang=(v.t("zh-CN", "en")) { (v.t("中文", "English")) }
        button.quiet.when-light data-post=(choose("dark")) aria-label=(dark) title=(dark) { (icon("moon")) }
        button.quiet.when-dark data-post=(choose("light")) aria-label=(light) title=(light) { (icon("sun")) }
    }
}

fn frame(v: &Visit, present: Option<Section>, title: &str, body: Markup) -> Markup {
    let entry = |section: Section| {
        let (path, picture, key) = section.place();
        html! {
            a href=(v.url(path, &[])) aria-current=[(present == Some(section)).then_some("page")] data-key=(key) {
                (icon(picture)) span { (section.name(v)) } kbd aria-hidden="true" { "g " (key) }
            }
        }
    };
    let body = html! {
        a.skip href="#main" { (v.t("Skip to the content", "跳到正文")) }
        aside {
            a.brand href=(v.url("", &[])) { (logo()) "Nacre" }
            nav aria-label=(v.t("Sections", "导航")) {
                @for section in Section::FOR_ALL { (entry(section)) }
                @if v.is_admin() {
                    h2 { (v.t("Operate", "运维")) }
                    @for section in Section::FOR_ADMINS { (entry(section)) }
                }
            }
            small { "v" (env!("CARGO_PKG_VERSION")) }
        }
        header.top {
            @if let Some(section @ (Section::Configs | Section::Services)) = present {
                (namespace_menu(v, section))
            }
            span.grow {}
            (preferences(v))
            (user_menu(v))
        }
        main id="main" tabindex="-1" { (body) }
    };
    document(v, title, body)
}

fn namespace_menu(v: &Visit, section: Section) -> Markup {
    let all = v.app.namespaces.list(&v.caller, &v.app.naming);
    let present = all.iter().find(|it| it.id == v.namespace);
    html! {
        details.menu {
            summary {
                span.muted { (v.t("Namespace", "命名空间")) }
                strong { (present.map_or(v.namespace.as_str(), |it| &it.info.name)) }
            }
            div {
                @for it in &all {
                    a href=(url(section.place().0, &[("ns", it.id.as_str())]))
                        aria-current=[(it.id == v.namespace).then_some("true")] {
                        (it.info.name)
                        @if it.info.name != it.id.as_str() { small { (it.id) } }
                    }
                }
            }
        }
    }
}

fn user_menu(v: &Visit) -> Markup {
    html! {
        @if let Some(user) = v.caller.user() {
            details.menu.end {
                summary { (icon("access")) (user) }
                div {
                    (action(url("/user/password", &[("user", user.as_str())]), v.t("Change password", "修改密码")))
                    (action(url("/logout", &[]), v.t("Log out", "退出登录")))
                }
            }
        } @else if !v.app.access.is_on() {
            (badge("warn", v.t("Authentication off", "未开启鉴权")))
        }
    }
}
