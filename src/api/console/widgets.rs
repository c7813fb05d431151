//! The small pieces that pages are made of. A `tone` is `good`, `warn`, `bad`, `info` or `plain`.

use maud::Render;

use super::assets;
use super::prelude::*;
use super::visit::PAGE_SIZE;
use crate::cluster::{NodeId, name_of};
use crate::model::{Author, ClientInfo};

/// How many rows a preview lists. It counts them all.
pub const MOST_PREVIEWED: usize = 500;

pub fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ (assets::url("icons.svg")) "#" (name) } {} } }
}

pub fn heading(title: Markup, actions: Markup) -> Markup {
    html! { div.heading { h1 { (title) } div.row { (actions) } } }
}

pub fn subheading(title: Markup, actions: Markup) -> Markup {
    html! { div.heading { h2 { (title) } div.row { (actions) } } }
}

/// The title of one thing in a group, with the way back to its list.
pub fn trail(v: &Visit, section: Section, list: &str, group: &str, name: &str) -> Markup {
    html! {
        span.crumbs {
            a href=(v.url(list, &[])) { (section.name(v)) }
            a href=(v.url(list, &[("group", group)])) { (group) }
        }
        span.name { (name) }
    }
}

/// Each with its address, its label and whether it is the present one.
pub fn tabs<'a>(all: impl IntoIterator<Item = (String, &'a str, bool)>) -> Markup {
    html! {
        nav.tabs {
            @for (to, label, is_present) in all {
                a href=(to) aria-current=[is_present.then_some("page")] { (label) }
            }
        }
    }
}

/// Has the script refresh the page every so many seconds.
pub fn live(v: &Visit, seconds: u32) -> Markup {
    html! { span.live data-live=(seconds) { (v.t("Live", "实时")) } }
}

pub fn badge(tone: &str, text: impl Render) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

pub fn status(tone: &str, text: impl Render) -> Markup {
    html! { span.status.(tone) { (text) } }
}

pub fn notice(tone: &str, text: impl Render) -> Markup {
    html! { div.notice.(tone) { (text) } }
}

pub fn figure(label: &str, value: impl Render) -> Markup {
    html! { div.figure { span { (label) } strong { (value) } } }
}

pub fn empty(title: &str, advice: &str) -> Markup {
    html! { div.card.empty { h2 { (title) } p { (advice) } } }
}

pub fn nothing_matches(v: &Visit) -> Markup {
    empty(
        v.t("Nothing matches", "没有匹配的结果"),
        v.t("Try fewer or shorter terms.", "请减少或缩短搜索条件。"),
    )
}

pub fn action(to: String, label: &str) -> Markup {
    html! { button type="button" data-post=(to) { (label) } }
}

pub fn main_action(to: String, label: &str) -> Markup {
    html! { button.primary type="button" data-post=(to) { (label) } }
}

pub fn dangerous_action(to: String, label: &str) -> Markup {
    html! { button.danger type="button" data-post=(to) { (label) } }
}

/// A heading that starts with `#` is of a column of numbers, and an empty one of a column of buttons.
pub fn table(v: &Visit, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.table { table {
            thead { tr {
                @for heading in headings {
                    @match heading.strip_prefix('#') {
                        Some(heading) => { th.number scope="col" { (heading) } }
                        None if heading.is_empty() => { th scope="col" { span.unseen { (v.t("Actions", "操作")) } } }
                        None => { th scope="col" { (heading) } }
                    }
                }
            } }
            tbody { (rows) }
        } }
    }
}

pub fn pager(v: &Visit, total: usize) -> Result<Markup> {
    let (page, pages) = (v.paging()?.number, total.div_ceil(PAGE_SIZE).max(1));
    let (to, total) = (|page: usize| v.here_with("page", &page.to_string()), count(total));
    Ok(html! {
        div.pager {
            span { (say!(v, "{total} in all", "共 {total} 条")) }
            @if pages > 1 || page > 1 {
                span.grow {}
                span { (say!(v, "Page {page} of {pages}", "第 {page} / {pages} 页")) }
                @if page > 1 { a.button rel="prev" href=(to(pages.min(page - 1))) { (v.t("Previous", "上一页")) } }
                @if page < pages { a.button rel="next" href=(to(page + 1)) { (v.t("Next", "下一页")) } }
            }
        }
    })
}

pub fn unlisted(v: &Visit, total: usize) -> Markup {
    let more = count(total.saturating_sub(MOST_PREVIEWED));
    html! { @if total > MOST_PREVIEWED { p.hint { (say!(v, "And {more} more.", "另有 {more} 项未列出。")) } } }
}

/// A search form for this page. `fields` are names and labels.
pub fn filters(v: &Visit, fields: &[(&str, &str)], more: Markup) -> Result<Markup> {
    Ok(html! {
        form.filters role="search" {
            (hidden("ns", &v.namespace))
            @for (name, label) in fields {
                input type="search" name=(name) value=(v.text(name)?) placeholder=(label) aria-label=(label);
            }
            (more)
            button { (icon("search")) (v.t("Search", "搜索")) }
        }
    })
}

pub fn field(label: &str, control: Markup) -> Markup {
    html! { label.field { span { (label) } (control) } }
}

pub fn input(label: &str, name: &str, value: &str) -> Markup {
    field(label, html! { input name=(name) value=(value) autocomplete="off"; })
}

pub fn required_input(label: &str, name: &str, value: &str) -> Markup {
    field(label, html! { input name=(name) value=(value) autocomplete="off" required; })
}

/// `options` are values and labels.
pub fn select<'a>(
    label: &str,
    name: &str,
    chosen: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    let options = html! {
        @for (value, label) in options { option value=(value) selected[value == chosen] { (label) } }
    };
    field(label, html! { select name=(name) { (options) } })
}

pub fn checkbox(label: &str, name: &str, is_checked: bool) -> Markup {
    html! { label.check { input type="checkbox" name=(name) value="true" checked[is_checked]; (label) } }
}

pub fn hidden(name: &str, value: impl std::fmt::Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}

/// Where the script says why its form was refused.
pub fn error_slot() -> Markup {
    html! { div.notice.bad.error role="alert" hidden {} }
}

pub fn timestamp(time_ms: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(time_ms as i64).unwrap_or(jiff::Timestamp::MAX)
}

/// The script rewrites it in the browser's zone.
pub fn time(time_ms: u64) -> Markup {
    let time = timestamp(time_ms);
    html! { time datetime=(format!("{time:.3}")) { (time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()) } }
}

pub fn count(number: usize) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn author(author: &Author) -> Markup {
    html! { @if !author.user.is_empty() { (author.user) " " } span.muted { (author.ip) } }
}

/// The cells under `client_headings`.
pub fn client_cells(client: &ClientInfo) -> Markup {
    html! {
        td.mono { (client.ip) @if client.port > 0 { span.muted { ":" (client.port) } } }
        td { (client.app) }
        td.clipped title=(client.agent) { (client.agent) }
    }
}

pub fn client_headings(v: &Visit, more: &[&'static str]) -> Vec<&'static str> {
    [&[v.t("Client", "客户端"), v.t("Application", "应用"), "SDK"], more].concat()
}

pub fn silent_nodes(v: &Visit, silent: &[NodeId]) -> Markup {
    let names = silent.iter().map(|&id| name_of(id)).collect::<Vec<_>>().join(", ");
    let text = say!(
        v,
        "These nodes did not answer, so their clients are missing here: {names}",
        "以下节点没有响应，其客户端未列出：{names}"
    );
    html! { @if !silent.is_empty() { (notice("warn", text)) } }
}

/// Names nodes by address, where they have one.
pub fn node_names(v: &Visit) -> impl Fn(NodeId) -> String + use<> {
    let status = crate::admin::cluster::status(&v.app.cluster, &v.caller);
    // Only an administrator is told the addresses.
    let members = status.map(|status| status.members).unwrap_or_default();
    move |id| {
        let address = members.iter().find(|it| it.id == id).and_then(|it| it.address.as_ref());
        address.map_or_else(|| name_of(id), ToString::to_string)
    }
}
