//! The gray versions of a config: promoting and stopping them. The review before a publish starts one.

use super::super::diff;
use super::*;
use crate::config::Config;
use crate::model::{Gray, Target};

fn audience(v: &Visit, gray: &Gray) -> Markup {
    let kind = match gray.target {
        Target::Addresses(_) => v.t("Addresses", "指定 IP"),
        Target::Tag(_) => v.t("Tag", "Tag"),
        Target::Label { .. } => v.t("Label", "标签"),
    };
    html! { (kind) " " code { (gray.target) } }
}

async fn holders(v: &Visit<'_>, key: &ConfigKey, gray: &Gray) -> Result<String> {
    let listeners = v.app.configs.listeners_of(&v.caller, key).await?.listeners;
    let (all, holding) =
        (listeners.len(), listeners.iter().filter(|it| it.held == Some(gray.head.md5())).count());
    Ok(say!(
        v,
        "Listeners with this content: {holding} of {all}.",
        "{all} 个监听者中有 {holding} 个持有此内容。"
    ))
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let (key, configs) = (key(v)?, &v.app.configs);
    let (main, mut cards) = (configs.get(&v.caller, &key).await?, Vec::new());
    for gray in configs.grays_of(&v.caller, &key)? {
        let name = gray.target.name();
        let content = configs.gray(&v.caller, &key, &name).await?.content;
        let lines =
            diff::texts(v, main.as_ref().map_or("", |it| &it.content.text), &content.text).await?;
        let holders = holders(v, &key, &gray).await?;
        let to = |path| link(path, &key, &[("gray", &name)]);
        cards.push(html! {
            section.card {
                (subheading(audience(v, &gray), html! {
                    @if may_write(v, &key) {
                        a.button href=(to("/config")) { (v.t("Edit", "编辑")) }
                        (dangerous_action(to("/config/gray/stop"), v.t("Stop", "停止")))
                        (main_action(to("/config/gray/promote"), v.t("Promote to all", "全量发布")))
                    }
                }))
                div.row { (byline(v, &gray.head.latest)) span.grow {} a href=(link("/config/listeners", &key, &[])) { (holders) } }
                (lines)
            }
        });
    }
    let body = html! {
        @for card in &cards { (card) }
        @if cards.is_empty() {
            (empty(v.t("No gray release is running", "没有进行中的灰度发布"), v.t(
                "To try a change on a few clients, edit the content and choose addresses or a label in the review.",
                "如需先在部分客户端试用修改，请编辑内容，并在发布前的检查中选择 IP 或标签。",
            )))
        }
    };
    super::page(v, &key, Tab::Gray, html! {}, body)
}

pub async fn promote(v: &Visit<'_>) -> Result<Reply> {
    let (key, name) = (key(v)?, v.text("gray")?);
    if v.is_confirmed()? {
        v.caller.require(Action::Write, Resource::Config(&key))?;
        // The difference that was shown was against this main version.
        expected(v)?.check(&key, present(v, &key)?.as_deref())?;
        let shown = Expected::Revision(v.required_id("revision")?);
        v.app.configs.promote(&v.caller, key.clone(), &name, shown).await?;
        return Reply::go(
            link("/config/listeners", &key, &[]),
            v.t("Published to all.", "已全量发布。"),
        );
    }
    let Config { head, content, .. } = v.app.configs.gray(&v.caller, &key, &name).await?;
    let effect = history::replacing(v, &key, &head.latest.attributes, &content.text).await?;
    Dialog::new(
        v.t("Make this gray version the main one?", "将此灰度版本全量发布？"),
        v.t("Promote", "全量发布"),
    )
    .wide()
    .show(v, html! { (hidden("revision", head.latest.revision)) (effect) })
}

pub async fn stop(v: &Visit<'_>) -> Result<Reply> {
    let (key, name) = (key(v)?, v.text("gray")?);
    if v.is_confirmed()? {
        v.app.configs.stop_gray(&v.caller, key, &name).await?;
        return Reply::done(v.t("The gray release has stopped.", "灰度发布已停止。"));
    }
    let gray =
        v.app.configs.gray(&v.caller, &key, &name).await?.gray.ok_or_else(|| not_found(&key))?;
    let holders = holders(v, &key, &gray).await?;
    let effect = v.t(
        "Its clients go back to the main version, and its content is not kept.",
        "灰度客户端将回到正式版本，灰度内容不会保留。",
    );
    Dialog::dangerous(v.t("Stop this gray release?", "停止此灰度发布？"), v.t("Stop", "停止"))
        .show(v, html! { p { (audience(v, &gray)) } p { (holders) " " (effect) } })
}
