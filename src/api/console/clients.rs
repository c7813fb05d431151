//! The SDKs that are connected, to any node.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::model::ClientInfo;

const MOST_VERSIONS: usize = 12;

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let gathered = v.app.connections.everywhere(&v.caller).await?;
    let all =
        || gathered.answers.iter().flat_map(|(node, all)| all.iter().map(move |it| (*node, &**it)));
    let mut versions = BTreeMap::<&str, usize>::new();
    all().for_each(|(_, client)| *versions.entry(&client.agent).or_default() += 1);
    let mut versions = Vec::from_iter(versions);
    versions.sort_by_key(|&(_, clients)| std::cmp::Reverse(clients));

    let wanted = v.text("q")?;
    let is_wanted =
        |it: &ClientInfo| [&*it.ip, &it.app, &it.agent].iter().any(|text| text.contains(&*wanted));
    let mut found: Vec<_> = all().filter(|(_, client)| is_wanted(client)).collect();
    found.sort_unstable_by_key(|&(_, client)| (&client.ip, client.port));
    let (page, node_name) = (v.paging()?.cut(found), node_names(v));
    let headings = client_headings(v, &[v.t("Node", "节点"), v.t("Connection", "连接 ID")]);
    let body = html! {
        (silent_nodes(v, &gathered.silent))
        @if versions.is_empty() {
            (empty(v.t("No client is connected", "没有已连接的客户端"), v.t(
                "Nacos 2.x and 3.x SDKs appear here as they connect.",
                "Nacos 2.x 和 3.x SDK 连接后会显示在这里。",
            )))
        } @else {
            div.figures {
                @for &(agent, clients) in versions.iter().take(MOST_VERSIONS) {
                    a href=(v.here_with("q", agent)) { (figure(agent, count(clients))) }
                }
            }
            (filters(v, &[("q", v.t("Address, application or SDK", "地址、应用或 SDK"))], html! {})?)
            (table(v, &headings, html! {
                @for (node, client) in page.items {
                    tr { (client_cells(client)) td.mono { (node_name(node)) } td.mono.muted { (client.id) } }
                }
            }))
            (pager(v, page.total)?)
        }
        p.hint { (v.t(
            "HTTP clients keep no connection. They show among a config's listeners and a service's subscribers.",
            "HTTP 客户端不保持连接，可在配置的监听者和服务的订阅者中查看。",
        )) }
    };
    Section::Clients.front(v, live(v, 3), body)
}
