//! Which version each listener holds.

use super::*;
use crate::config::Listening;
use crate::model::Paging;

/// How far back a listener's content is looked for.
const VERSIONS_SEARCHED: i64 = 20;

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let (key, configs) = (key(v)?, &v.app.configs);
    let mut census = configs.listeners_of(&v.caller, &key).await?;
    let versions = configs.history(&v.caller, &key, Paging::new(1, VERSIONS_SEARCHED)).await?.items;
    let (grays, head) = (configs.grays_of(&v.caller, &key)?, present(v, &key)?);
    let held = |listening: &Listening| {
        let Some(md5) = listening.held else {
            return html! { span.muted { (v.t("Nothing", "无内容")) } };
        };
        let gray = grays.iter().find(|gray| gray.head.md5() == md5);
        let version = versions
            .iter()
            .find(|it| it.fingerprint.md5 == md5 && it.change != ChangeKind::Deleted);
        match (gray, version) {
            (Some(gray), _) if head.as_ref().is_none_or(|head| head.md5() != md5) => html! {
                span.mono { (revision(&gray.head.latest)) } " " (badge("warn", v.t("Gray", "灰度")))
            },
            (_, Some(version)) => html! {
                a.mono href=(link("/config/history", &key, &[("to", &version.revision.to_string())])) { (revision(version)) }
            },
            _ => html! { span.mono.muted { (md5) } },
        }
    };
    // Those that are behind matter most.
    census.listeners.sort_by_key(|it| it.is_current);
    let (all, current) =
        (census.listeners.len(), census.listeners.iter().filter(|it| it.is_current).count());
    let page = v.paging()?.cut(&census.listeners);
    let verdict = match all - current {
        0 if census.silent.is_empty() => {
            status("good", v.t("Every listener is up to date", "所有监听者均已更新"))
        }
        0 => status(
            "warn",
            v.t("The listeners that are known are up to date", "已知的监听者均已更新"),
        ),
        _ => status("warn", v.t("Waiting for listeners", "等待监听者更新")),
    };
    let body = html! {
        (silent_nodes(v, &census.silent))
        @if all == 0 {
            (empty(v.t("No client is listening", "没有客户端在监听"), v.t(
                "Applications that listen to this config appear here, each with the version that it holds.",
                "监听此配置的应用会显示在这里，并标明各自持有的版本。",
            )))
        } @else {
            section.card.rollout {
                div.row {
                    strong role="status" { (verdict) }
                    span.muted { (count(current)) " / " (count(all)) }
                    span.grow {}
                    @if let Some(head) = &head { (byline(v, &head.latest)) }
                }
                progress value=(current) max=(all) aria-label=(v.t("Up to date", "已更新")) {}
            }
            (table(v, &client_headings(v, &[v.t("Holds", "持有版本"), v.t("State", "状态")]), html! {
                @for listening in page.items {
                    tr {
                        (client_cells(&listening.client))
                        td { (held(listening)) }
                        td { @if listening.is_current {
                            (status("good", v.t("Up to date", "已更新")))
                        } @else {
                            (status("warn", v.t("Behind", "未更新")))
                        } }
                    }
                }
            }))
            (pager(v, all)?)
        }
    };
    super::page(v, &key, Tab::Listeners, live(v, 1), body)
}
