//! The first page: health in words, counts, charts and the latest changes.

use super::prelude::*;
use super::{cluster, configs};
use crate::metrics::trend::{self, Sample};
use crate::model::Paging;
use crate::naming::Search;

const RECENT_CHANGES: usize = 10;

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let (app, caller) = (v.app, &v.caller);
    let changes = app.configs.recent_changes(caller, None, RECENT_CHANGES).await?;
    let namespaces = app.namespaces.list(caller, &app.naming);
    let configs: usize = namespaces.iter().map(|it| it.configs).sum();
    let services = app.naming.catalog(caller, &Search::default(), Paging::new(1, 0)).total;
    let mut figures = vec![
        (Section::Configs.name(v), configs, "/configs"),
        (Section::Services.name(v), services, "/services"),
        (Section::Namespaces.name(v), namespaces.len(), "/namespaces"),
    ];
    let mut health = None;
    if v.is_admin() {
        let clients = app.connections.counts(caller).await?.iter().map(|(_, count)| count).sum();
        figures.insert(
            2,
            (v.t("Instances", "实例"), app.naming.census(caller)?.instances, "/services"),
        );
        figures.push((v.t("Connected clients", "已连接客户端"), clients, "/clients"));
        health = Some(cluster::health(v)?);
    }
    let samples = trend::samples();
    let minutes = (trend::PERIOD * samples.len() as u32).as_secs().div_ceil(60);
    let headings = [
        v.t("Config", "配置"),
        v.t("Change", "变更"),
        v.t("Note", "备注"),
        v.t("By", "操作者"),
        v.t("When", "时间"),
    ];
    let body = html! {
        @if let Some(health) = health { (health) }
        @if !app.access.is_on() {
            (notice("warn", html! {
                (v.t(
                    "Authentication is off: anyone who can reach this port may read and change everything. To turn it on, start the server with ",
                    "未开启鉴权：任何能访问此端口的人都可以读取和修改全部数据。如需开启，请在启动时加上 ",
                ))
                code { "--auth on" }
            }))
        }
        div.figures {
            @for (label, number, path) in figures { a href=(v.url(path, &[])) { (figure(label, count(number))) } }
        }
        @if configs + services == 0 { (first_steps(v)) }
        h2 {
            @if minutes > 1 {
                (say!(v, "This node, last {minutes} minutes", "本节点最近 {minutes} 分钟"))
            } @else {
                (v.t("This node, last minute", "本节点最近 1 分钟"))
            }
        }
        div.charts {
            (chart(v, v.t("Requests", "请求"), v.t("/s", "次/秒"), &samples, |it| Some(it.requests_a_second)))
            (chart(v, v.t("Connections, HTTP too", "连接数（含 HTTP）"), "", &samples, |it| Some(it.connections as f64)))
            (chart(v, v.t("Push latency", "推送延迟"), "ms", &samples, |it| it.push_ms))
        }
        @if !changes.is_empty() {
            h2 { (v.t("Recent changes", "最近变更")) }
            (table(v, &headings, html! {
                @for (key, version) in &changes {
                    tr {
                        td {
                            a href=(configs::link("/config/history", key, &[("to", &version.revision.to_string())])) { (key.name()) }
                            " " small { (key.namespace()) " / " (key.group()) }
                        }
                        td { (configs::change(v, version.change)) }
                        td.prose { (v.language.note(&version.note)) }
                        td { (author(&version.author)) }
                        td { (time(version.time_ms)) }
                    }
                }
            }))
        }
    };
    Section::Overview.front(v, live(v, 5), body)
}

fn first_steps(v: &Visit) -> Markup {
    let host = v.call.header("host");
    let examples = [
        (
            "Spring Cloud Alibaba",
            format!("spring.cloud.nacos.server-addr={host}\nspring.config.import=nacos:app.yaml"),
        ),
        (
            "Java",
            format!(
                "NacosFactory.createConfigService(\"{host}\");\nNacosFactory.createNamingService(\"{host}\");"
            ),
        ),
        ("Dubbo", format!("dubbo.registry.address=nacos://{host}")),
        (
            v.t("Command line", "命令行"),
            format!("nacre config put app.yaml ./app.yaml --server {host}"),
        ),
    ];
    html! {
        section.card {
            div.heading {
                h2 { (v.t("Connect an application", "接入应用")) }
                a.button.primary href=(v.url("/config/new", &[])) { (v.t("Create the first config", "创建第一个配置")) }
            }
            p {
                (v.t(
                    "Any Nacos client works unchanged. Give it this address; 2.x and 3.x clients also use the port 1000 above it.",
                    "任何 Nacos 客户端都无需修改，填入以下地址即可；2.x 和 3.x 客户端还会使用该端口加 1000 的端口。",
                ))
                @if v.app.access.is_on() { (v.t(" It needs a user and a password too.", "客户端还需要用户名和密码。")) }
            }
            div.examples { @for (name, example) in examples { div { h3 { (name) } pre { (example) } } } }
        }
    }
}

/// `read` gives `None` for a moment with nothing to measure.
fn chart(
    v: &Visit,
    title: &str,
    unit: &str,
    samples: &[Sample],
    read: fn(&Sample) -> Option<f64>,
) -> Markup {
    const HEIGHT: f64 = 40.0;
    let values: Vec<_> = samples.iter().map(read).collect();
    let peak = values.iter().flatten().copied().fold(0.0, f64::max);
    // Whole minutes, as the heading says.
    let a_minute = (60 / trend::PERIOD.as_secs()) as usize;
    let width = values.len().max(1).next_multiple_of(a_minute);
    let (first, last) = (width - values.len(), width - 1);
    let point = |(index, value): (usize, &Option<f64>)| {
        let share = value.unwrap_or(0.0) / peak.max(f64::MIN_POSITIVE);
        format!("{},{:.1} ", first + index, HEIGHT - 1.0 - share * (HEIGHT - 4.0))
    };
    let points: String = values.iter().enumerate().map(point).collect();
    let round = |value: f64| match value {
        100.0.. => count(value.round() as usize),
        _ => ((value * 10.0).round() / 10.0).to_string(),
    };
    let (latest, peak) = (values.iter().flatten().next_back(), round(peak));
    html! {
        figure.card.chart {
            figcaption {
                (figure(title, html! {
                    @match latest { Some(&latest) => { (round(latest)) " " small { (unit) } } None => { "–" } }
                }))
                @if latest.is_some() { small { (say!(v, "peak {peak}", "峰值 {peak}")) } }
            }
            svg viewBox=(format!("0 0 {last} {HEIGHT}")) preserveAspectRatio="none" aria-hidden="true" {
                @if latest.is_some() {
                    polygon points=(format!("{first},{HEIGHT} {points}{last},{HEIGHT}")) {}
                    polyline points=(points) {}
                }
            }
        }
    }
}
