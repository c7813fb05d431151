//! The cluster's members, and its health in words.

use super::prelude::*;
use crate::admin;
use crate::cluster::{Liveness, Member, Role, name_of};

pub fn health(v: &Visit) -> Result<Markup> {
    let cluster = admin::cluster::status(&v.app.cluster, &v.caller)?;
    let storage = v.app.backups.report(&v.caller)?;
    let nodes = cluster.members.len();
    let mut problems = Vec::from_iter(cluster.problems.iter().map(|it| v.language.reason(it)));
    if storage.is_short_of_space() {
        let problem = v.t(
            "This node's disk is nearly full, so it refuses writes.",
            "本节点磁盘将满，已拒绝写入。",
        );
        problems.push(problem.to_owned());
    }
    let is_stopped = cluster.spare_voters.is_none() || storage.is_short_of_space();
    let (tone, verdict) = match is_stopped {
        true => ("bad", v.t("Writes have stopped", "写入已停止")),
        false if problems.is_empty() => ("good", v.t("All is well", "一切正常")),
        false => ("warn", v.t("Working, but needs attention", "仍在服务，但需要关注")),
    };
    let margin = match cluster.spare_voters {
        _ if is_stopped => v.t("Clients can still read.", "客户端仍可读取。").to_owned(),
        _ if nodes == 1 => {
            v.t("One node serves reads and writes.", "单节点运行，读写正常。").to_owned()
        }
        Some(spare @ 1..) => say!(
            v,
            "{nodes} nodes. {spare} more may fail and writes will go on.",
            "共 {nodes} 个节点，再有 {spare} 个节点故障仍可写入。"
        ),
        _ => say!(
            v,
            "{nodes} nodes. One more failure stops writes.",
            "共 {nodes} 个节点，再有节点故障将无法写入。"
        ),
    };
    Ok(html! {
        section.card.health {
            p { strong { (status(tone, verdict)) } span.muted { (margin) } }
            @if !problems.is_empty() { ul { @for problem in problems { li { (problem) } } } }
        }
    })
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let cluster = admin::cluster::status(&v.app.cluster, &v.caller)?;
    let clients = v.app.connections.counts(&v.caller).await?;
    let headings = [
        v.t("Node", "节点"),
        v.t("State", "状态"),
        v.t("Role", "角色"),
        v.t("#Entries behind", "#落后日志数"),
        v.t("#Clients", "#客户端"),
        v.t("Version", "版本"),
        "ID",
    ];
    let known = |number: Option<usize>| number.map_or_else(|| "–".to_owned(), count);
    let body = html! {
        (health(v)?)
        (table(v, &headings, html! {
            @for member in &cluster.members {
                tr {
                    td {
                        @if let Some(address) = &member.address { span.mono { (address) } " " }
                        @if member.is_self { (badge("plain", v.t("this node", "本节点"))) }
                    }
                    td { (state(v, member)) }
                    td { @match member.role {
                        Role::Leader => { (badge("info", v.t("Leader", "领导者"))) }
                        Role::Follower => { (v.t("Follower", "跟随者")) }
                        Role::Learner => { (v.t("Learner", "学习者")) }
                    } }
                    td.number { (known(member.lag.map(|lag| lag as usize))) }
                    td.number { (known(clients.iter().find(|it| it.0 == member.id).map(|it| it.1))) }
                    td { (member.version) }
                    td.mono.muted { (name_of(member.id)) }
                }
            }
        }))
        p.hint { @match cluster.lookup.as_deref().map(|it| v.language.reason(it)) {
            Some(lookup) => { (say!(v, "Addresses come from {lookup}.", "节点地址来源：{lookup}。")) }
            None => { (v.t(
                "This node runs alone. It can grow into a cluster with its data: start it and its peers with --members.",
                "本节点单机运行。用 --members 启动它和其他节点，即可保留数据扩展为集群。",
            )) }
        } }
    };
    Section::Cluster.front(v, live(v, 2), body)
}

fn state(v: &Visit, member: &Member) -> Markup {
    match member.state {
        Liveness::Up if member.serving => status("good", v.t("Up", "正常")),
        Liveness::Up => status("warn", v.t("Starting", "启动中")),
        Liveness::Suspicious => status("warn", v.t("Not answering", "无响应")),
        Liveness::Down => status("bad", v.t("Down", "已宕机")),
    }
}
