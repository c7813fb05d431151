//! The pages about services, and what they share.

pub mod actions;
pub mod instances;
pub mod settings;

use super::prelude::*;
use crate::model::{Metadata, ServiceKey};
use crate::naming::Search;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tab {
    Instances,
    Subscribers,
    Settings,
}

fn key(v: &Visit) -> Result<ServiceKey> {
    ServiceKey::new(v.namespace.as_str(), &v.text("group")?, &v.text("service")?)
}

fn link(path: &str, key: &ServiceKey, more: &[(&str, &str)]) -> String {
    let [namespace, group, name] = key.parts();
    url(path, &[&[("ns", namespace), ("group", group), ("service", name)], more].concat())
}

fn may_write(v: &Visit, key: &ServiceKey) -> bool {
    v.caller.may(Action::Write, Resource::Service(key))
}

/// One of a service's pages.
fn page(v: &Visit, key: &ServiceKey, tab: Tab, actions: Markup, body: Markup) -> Result<Reply> {
    let all = [
        (Tab::Instances, "/service", v.t("Instances", "实例")),
        (Tab::Subscribers, "/service/subscribers", v.t("Subscribers", "订阅者")),
        (Tab::Settings, "/service/settings", v.t("Settings", "设置")),
    ];
    let body = html! {
        (heading(trail(v, Section::Services, "/services", key.group(), key.name()), actions))
        (tabs(all.map(|(it, path, label)| (link(path, key, &[]), label, it == tab))))
        (body)
    };
    Section::Services.page(v, key.name(), body)
}

/// As JSON, which can hold any key and value.
fn metadata_field(label: &str, metadata: &Metadata) -> Markup {
    let map = metadata.to_map();
    let text = if map.is_empty() { String::new() } else { format!("{:#}", serde_json::json!(map)) };
    field(
        label,
        html! { textarea.mono name="metadata" rows="4" spellcheck="false" placeholder=r#"{"zone": "east"}"# { (text) } },
    )
}

fn typed_metadata(v: &Visit) -> Result<Metadata> {
    let text = v.text("metadata")?;
    if text.is_empty() {
        return Ok(Metadata::default());
    }
    let pairs = serde_json::from_str::<std::collections::BTreeMap<String, String>>(&text);
    let bad = |error| {
        Error::invalid("metadata", format_args!("must be a JSON object of strings: {error}"))
    };
    pairs.map(Metadata::new).map_err(bad)
}

/// Coloured only if there are any.
fn tally(tone: &str, number: usize) -> Markup {
    html! { @if number == 0 { span.muted { "0" } } @else { (status(tone, count(number))) } }
}

pub async fn list(v: &Visit<'_>) -> Result<Reply> {
    let (name, group, hide_empty) = (v.text("q")?, v.text("group")?, v.flag("hideEmpty")?);
    let search =
        Search { namespace: Some(v.namespace.clone()), group: &group, name: &name, hide_empty };
    let page = v.app.naming.catalog(&v.caller, &search, v.paging()?);
    let headings = [
        v.t("Service", "服务"),
        v.t("Group", "分组"),
        v.t("#Healthy", "#健康"),
        v.t("#Unhealthy", "#不健康"),
        v.t("#Offline", "#已下线"),
        v.t("#Clusters", "#集群"),
    ];
    let hide = checkbox(v.t("Hide empty ones", "隐藏空服务"), "hideEmpty", hide_empty);
    let body = html! {
        (filters(v, &[("q", headings[0]), ("group", headings[1])], hide)?)
        @if page.total > 0 {
            (table(v, &headings, html! {
                @for it in &page.items {
                    tr {
                        td.lead {
                            a href=(link("/service", &it.key, &[])) { (it.key.name()) }
                            @if it.protected { (badge("warn", v.t("Protection active", "已触发保护"))) }
                        }
                        td { (it.key.group()) }
                        td.number { (tally("good", it.serving)) }
                        td.number { (tally("bad", it.instances - it.serving - it.offline)) }
                        td.number { (tally("plain", it.offline)) }
                        td.number { (it.clusters) }
                    }
                }
            }))
            (pager(v, page.total)?)
        } @else if name.is_empty() && group.is_empty() && !hide_empty {
            (empty(v.t("No services in this namespace", "此命名空间还没有服务"), v.t(
                "A service appears here as soon as an application registers.",
                "应用注册后，服务会立即显示在这里。",
            )))
        } @else {
            (nothing_matches(v))
        }
    };
    let create = main_action(v.url("/service/create", &[]), v.t("New service", "新建服务"));
    Section::Services.front(v, html! { (live(v, 3)) (create) }, body)
}

pub async fn subscribers(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    let mut all = v.app.naming.subscribers(&v.caller, &key).await?;
    all.sort_by(|(a, _), (b, _)| (&a.ip, a.port).cmp(&(&b.ip, b.port)));
    let found = v.paging()?.cut(all);
    let body = html! {
        @if found.total == 0 {
            (empty(v.t("No subscribers", "没有订阅者"), v.t(
                "Applications that follow this service's instances appear here.",
                "订阅此服务的应用会显示在这里。",
            )))
        } @else {
            (table(v, &client_headings(v, &[v.t("Clusters", "集群")]), html! {
                @for (client, clusters) in &found.items {
                    tr {
                        (client_cells(client))
                        td { @if clusters.as_str().is_empty() { span.muted { (v.t("All", "全部")) } } @else { (clusters.as_str()) } }
                    }
                }
            }))
            (pager(v, found.total)?)
        }
    };
    page(v, &key, Tab::Subscribers, live(v, 2), body)
}
