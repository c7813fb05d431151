//! A service's instances, by cluster.

use super::*;

use crate::cluster::NodeId;
use crate::model::{Address, Checker, Kind, Map, Overlay};
use crate::naming::{Holder, InstanceState, ProbeReport, ServiceDetail};

/// Longer metadata is folded away.
const INLINE_METADATA_BYTES: usize = 80;

/// How many instances take traffic, are unhealthy and are offline.
pub(super) fn counts(service: &ServiceDetail) -> [usize; 3] {
    let mut counts = [0; 3];
    for instance in service.instances.iter().map(|it| &it.host.instance) {
        counts[if instance.enabled { usize::from(!instance.healthy) } else { 2 }] += 1;
    }
    counts
}

/// What the service's owner knows of the persistent instances on this page.
#[derive(Default)]
struct Probes {
    owner: Option<NodeId>,
    last: Map<Address, ProbeReport>,
}

async fn probes(v: &Visit<'_>, key: &ServiceKey, shown: &[&InstanceState]) -> Result<Probes> {
    let persistent = shown.iter().filter(|it| it.host.kind == Kind::Persistent);
    let addresses: Vec<_> = persistent.map(|it| it.host.instance.address.clone()).collect();
    let (owner, reports) = v.app.naming.last_probes(&v.caller, key, addresses.clone()).await?;
    let last = addresses.into_iter().zip(reports).filter_map(|(at, report)| Some((at, report?)));
    Ok(Probes { owner: Some(owner), last: last.collect() })
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let service = v.app.naming.service(&v.caller, key(v)?)?;
    let (key, [healthy, unhealthy, offline]) = (&service.key, counts(&service));
    let wanted = v.text("q")?;
    let is_wanted = |it: &&InstanceState| {
        let instance = &it.host.instance;
        wanted.is_empty()
            || [
                &instance.address.to_string(),
                instance.cluster.as_str(),
                instance.metadata.as_json(),
            ]
            .iter()
            .any(|text| text.contains(&*wanted))
    };
    let mut found: Vec<_> = service.instances.iter().filter(is_wanted).collect();
    found.sort_by_key(|&it| &it.host.instance.cluster);
    let (found, node_name) = (v.paging()?.cut(found), node_names(v));
    // The list matters most when a node is in trouble, so it is shown without them then.
    let probes = probes(v, key, &found.items).await;
    let trouble = probes.as_ref().err().map(|error| v.language.explain(error));
    let probes = probes.unwrap_or_default();
    let threshold = service
        .settings
        .protect_threshold
        .map_or_else(|| v.t("None", "未设置").to_owned(), |it| it.to_string());
    let headings = [
        v.t("Address", "地址"),
        v.t("Health", "健康状态"),
        v.t("#Response", "#响应时间"),
        v.t("#Weight", "#权重"),
        v.t("Metadata", "元数据"),
        v.t("Kept by", "保活方式"),
        "",
    ];
    let body = html! {
        @if service.settings.protects(healthy, healthy + unhealthy) {
            (notice("warn", html! {
                strong { (v.t("Protection is active.", "已触发保护阈值。")) } " "
                (v.t(
                    "So few instances are healthy that clients are given the unhealthy ones too.",
                    "健康实例过少，客户端也会收到不健康的实例。",
                ))
            }))
        }
        @if let Some(trouble) = trouble {
            (notice("warn", say!(v, "Response times are missing: {trouble}", "无法获取响应时间：{trouble}")))
        }
        div.figures {
            (figure(v.t("Healthy", "健康"), tally("good", healthy)))
            (figure(v.t("Unhealthy", "不健康"), tally("bad", unhealthy)))
            (figure(v.t("Offline", "已下线"), tally("plain", offline)))
            a href=(link("/service/settings", key, &[])) { (figure(v.t("Protect threshold", "保护阈值"), threshold)) }
        }
        (filters(v, &[("q", v.t("Address, cluster or metadata", "地址、集群或元数据"))], html! {
            (hidden("group", key.group())) (hidden("service", key.name()))
        })?)
        @if service.instances.is_empty() {
            (empty(v.t("No instances", "没有实例"), v.t(
                "Applications register themselves. Add one by hand for what cannot, such as a database.",
                "应用会自行注册。数据库等无法自行注册的实例可以手动添加。",
            )))
        } @else if found.total == 0 {
            (nothing_matches(v))
        } @else {
            (table(v, &headings, html! {
                @for cluster in found.items.chunk_by(|a, b| a.host.instance.cluster == b.host.instance.cluster) {
                    tr.group { th colspan=(headings.len()) scope="rowgroup" {
                        span.muted { (v.t("Cluster ", "集群 ")) } (cluster[0].host.instance.cluster)
                    } }
                    @for state in cluster { (row(v, &service, state, &probes, &node_name)) }
                }
            }))
            (pager(v, found.total)?)
        }
    };
    let actions = html! {
        (live(v, 2))
        @if may_write(v, key) { (action(link("/instance/add", key, &[]), v.t("Add a persistent instance", "添加持久实例"))) }
    };
    super::page(v, key, Tab::Instances, actions, body)
}

fn row(
    v: &Visit,
    service: &ServiceDetail,
    state: &InstanceState,
    probes: &Probes,
    node_name: &impl Fn(NodeId) -> String,
) -> Markup {
    let InstanceState { host, overlay, .. } = state;
    let probe = probes.last.get(&host.instance.address);
    let (instance, port) = (&host.instance, host.instance.address.port().to_string());
    let to = |path, more: &[(&str, &str)]| {
        link(
            path,
            &service.key,
            &[&[("ip", instance.address.host()), ("port", &port)], more].concat(),
        )
    };
    let (is_writable, is_persistent) = (may_write(v, &service.key), host.kind == Kind::Persistent);
    let is_judged_by_hand =
        is_persistent && service.settings.cluster(&instance.cluster).checker == Checker::None;
    html! {
        tr.offline[!instance.enabled] data-key=(instance.address) {
            td {
                span.mono { (instance.address) }
                @if let Some(overlay) = overlay {
                    div { span.chip.info {
                        (v.t("Override: ", "人工设置：")) (overridden(v, overlay))
                        @if is_writable {
                            @let label = v.t("Clear the override", "清除人工设置");
                            button type="button" data-post=(to("/instance/clear", &[])) aria-label=(label) title=(label) { "×" }
                        }
                    } }
                }
            }
            td {
                @if instance.healthy { (status("good", v.t("Healthy", "健康"))) } @else { (status("bad", v.t("Unhealthy", "不健康"))) }
                @if !instance.enabled { " " (badge("plain", v.t("Offline", "已下线"))) }
                @if let Some(failure) = probe.and_then(|it| it.failure.as_deref()) { small.below { (v.language.reason(failure)) } }
            }
            td.number { @match probe {
                Some(probe) => { (format!("{:.1} ms", probe.response_time.as_secs_f64() * 1e3)) }
                None => { span.muted { "–" } }
            } }
            td.number { (instance.weight) }
            td.prose { (metadata(v, &instance.metadata)) }
            td { @match host.origin {
                None => {
                    (v.t("Persistent", "持久实例"))
                    @if let Some(owner) = probes.owner { small.below { (v.t("node ", "节点 ")) (node_name(owner)) } }
                }
                Some(origin) => {
                    @if origin.holder == Holder::Heartbeat { (v.t("Heartbeats", "心跳")) } @else { (v.t("Connection", "长连接")) }
                    @if origin.provisional {
                        " " span title=(v.t(
                            "Its node has gone. It stays listed for a while, to give its client time to come back.",
                            "其所属节点已离开，实例会暂时保留，等待客户端重新连接。",
                        )) { (badge("warn", v.t("Provisional", "暂留"))) }
                    }
                    small.below { (v.t("node ", "节点 ")) (node_name(origin.node)) }
                }
            } }
            td.actions { @if is_writable {
                @if is_judged_by_hand {
                    @let label = if instance.healthy { v.t("Mark unhealthy", "标为不健康") } else { v.t("Mark healthy", "标为健康") };
                    (action(to("/instance/health", &[("healthy", &(!instance.healthy).to_string())]), label))
                }
                @let label = if instance.enabled { v.t("Take offline", "下线") } else { v.t("Bring online", "上线") };
                (action(to("/instance/enable", &[("enabled", &(!instance.enabled).to_string())]), label))
                (action(to("/instance/edit", &[]), v.t("Edit", "编辑")))
                @if is_persistent { (dangerous_action(to("/instance/remove", &[]), v.t("Remove", "移除"))) }
            } }
        }
    }
}

pub(super) fn overridden(v: &Visit, overlay: &Overlay) -> String {
    let state =
        |is_enabled| if is_enabled { v.t("online", "上线") } else { v.t("offline", "下线") };
    let has_metadata = overlay.metadata != Metadata::default() || !overlay.hidden_keys.is_empty();
    let parts = [
        overlay.enabled.map(state),
        overlay.weight.map(|_| v.t("weight", "权重")),
        has_metadata.then(|| v.t("metadata", "元数据")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(v.t(", ", "、"))
}

fn metadata(v: &Visit, metadata: &Metadata) -> Markup {
    let map = metadata.to_map();
    let (keys, pairs) = (
        map.len(),
        html! { @for (key, value) in &map { span.pill { span.muted { (key) "=" } (value) } } },
    );
    if metadata.as_json().len() <= INLINE_METADATA_BYTES {
        return pairs;
    }
    html! { details { summary { (say!(v, "Keys: {keys}", "{keys} 项")) } (pairs) } }
}
