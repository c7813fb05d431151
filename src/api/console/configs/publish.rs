//! From the editor to the clients: the review, a conflict if there is one, and the publish.

use similar::TextMerge;

use super::super::{diff, off_thread};
use super::*;
use crate::config::{Config, Draft};
use crate::model::{Attributes, Target};

/// The Rust SDK cannot read a larger one.
const LARGE_BYTES: usize = 4 << 20;
/// A merge cannot be given a deadline.
const LARGEST_MERGE_BYTES: usize = 256 << 10;

pub async fn publish(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    v.caller.require(Action::Write, Resource::Config(&key))?;
    let present = editor::edited(v, &key).await?;
    let draft = draft(v, present.as_ref())?;
    if present.as_ref().map_or(0, |it| it.head.latest.revision) != v.required_id("base")? {
        return conflict(v, &key, present, &draft).await;
    }
    let error = syntax_error(draft.attributes.kind, &draft.content).await?;
    if !v.is_confirmed()? || (error.is_some() && !v.flag("force")?) {
        return review(v, &key, present, &draft, error).await;
    }
    let mut draft = draft;
    if let Some(target) = chosen_target(v)? {
        if v.app
            .configs
            .grays_of(&v.caller, &key)?
            .iter()
            .any(|it| it.target.name() == target.name())
        {
            return Reply::mistake(v.t(
                "A gray version of this kind is running already. Edit or stop it under Gray release.",
                "已有同类灰度版本在运行，请先在“灰度发布”中编辑或停止它。",
            ));
        }
        (draft.target, draft.expected) = (Some(target), Expected::Absent);
    }
    let is_gray = draft.target.is_some();
    match v.app.configs.publish(&v.caller, key.clone(), draft).await {
        Ok(_) => Reply::go(link("/config/listeners", &key, &[]), v.t("Published.", "已发布。")),
        // Someone got there in this very moment, or on a node that this one lags behind.
        Err(Error::Conflict(_) | Error::Exists(..)) if !is_gray => {
            v.app.cluster.catch_up().await?;
            let present = editor::edited(v, &key).await?;
            let draft = self::draft(v, present.as_ref())?;
            conflict(v, &key, present, &draft).await
        }
        Err(error) => Err(error),
    }
}

/// What the editor does not show stays as it is.
fn draft(v: &Visit, present: Option<&Config>) -> Result<Draft> {
    let old = present.map(|it| Attributes::clone(&it.head.latest.attributes)).unwrap_or_default();
    // A field drops line breaks, and that is no edit.
    let typed = |name, old: &str| -> Result<Box<str>> {
        let typed = v.text(name)?;
        Ok(if typed == old.replace(['\r', '\n'], "").trim() { old.into() } else { typed.into() })
    };
    let attributes = Attributes {
        kind: editor::format(v)?,
        description: typed("description", &old.description)?,
        tags: typed("tags", &old.tags)?,
        app: typed("app", &old.app)?,
        ..old
    };
    let draft = Draft {
        content: v.exact("content")?.into(),
        attributes,
        expected: expected(v)?,
        note: v.text("note")?.into(),
        target: present.and_then(|it| Some(it.gray.as_ref()?.target.clone())),
    };
    v.app.limits.check_config(&draft.content)?;
    draft.attributes.check().map(|()| draft)
}

fn chosen_target(v: &Visit) -> Result<Option<Target>> {
    match &*v.text("audience")? {
        "" => Ok(None),
        "addresses" => Target::addresses(&v.text("addresses")?).map(Some),
        "label" => Target::label("", &v.text("label")?).map(Some),
        _ => Err(Error::invalid("audience", "must be addresses or label")),
    }
}

async fn changes(v: &Visit<'_>, from: Option<&Config>, to: &Draft) -> Result<Markup> {
    let lines = diff::texts(v, from.map_or("", |it| &it.content.text), &to.content).await?;
    let attributes =
        from.map(|it| Attributes::clone(&it.head.latest.attributes)).unwrap_or_default();
    Ok(html! { (diff::attributes(v, &attributes, &to.attributes)) (lines) })
}

async fn review(
    v: &Visit<'_>,
    key: &ConfigKey,
    present: Option<Config>,
    draft: &Draft,
    error: Option<SyntaxError>,
) -> Result<Reply> {
    if draft.content.trim().is_empty() {
        return Reply::mistake(v.t("The content is empty.", "配置内容不能为空。"));
    }
    let is_same = |it: &Config| {
        it.content.text == draft.content && *it.head.latest.attributes == draft.attributes
    };
    if present.as_ref().is_some_and(is_same) {
        let text = v.t(
            "This is byte for byte what is published already.",
            "当前内容与已发布的版本逐字节相同。",
        );
        return Dialog::new(v.t("Nothing to publish", "没有需要发布的修改"), "")
            .only_to_read(true)
            .show(v, html! { p { (text) } });
    }
    let (changes, reach) = (changes(v, present.as_ref(), draft).await?, reach(v, key).await?);
    let (name, format) = (key.name(), draft.attributes.kind.name().to_uppercase());
    let body = html! {
        @if let Some(error) = &error {
            (notice("bad", html! {
                p { strong { (say!(v, "This is not valid {format}.", "内容不是合法的 {format}。")) } " " (editor::go_to(error, &describe(v, error))) }
                (force_box(v))
            }))
        }
        @if draft.content.len() >= LARGE_BYTES {
            (notice("warn", v.t("It has 4 MiB or more, which the Rust SDK cannot read.", "内容达到 4 MiB，Rust SDK 将无法读取。")))
        }
        (changes)
        @match &draft.target {
            Some(target) => { p { (v.t("Gray release to ", "灰度发布至 ")) code { (target) } } }
            None => { (audience(v, &reach)) }
        }
        (field(v.t("Note (optional)", "备注（可选）"), html! {
            input name="note" value=(v.text("note")?) maxlength="512" autocomplete="off" autofocus[error.is_none()];
        }))
    };
    let namespace = &v.namespace;
    Dialog::new(
        &say!(v, "Publish {name} in {namespace}", "发布 {name} 到 {namespace}"),
        v.t("Publish", "发布"),
    )
    .dangerous_if(error.is_some())
    .wide()
    .show(v, body)
}

fn audience(v: &Visit, reach: &str) -> Markup {
    let choices = [
        ("", v.t("Every client", "所有客户端")),
        ("addresses", v.t("Gray: chosen addresses", "灰度：指定 IP")),
        ("label", v.t("Gray: by label", "灰度：按标签")),
    ];
    html! {
        fieldset.audience {
            legend { (v.t("Who gets it", "发布范围")) " · " (reach) }
            div.row {
                @for (value, label) in choices {
                    label.check { input type="radio" name="audience" value=(value) checked[value.is_empty()]; (label) }
                }
            }
            input name="addresses" placeholder="10.0.0.7, 10.0.0.8" autocomplete="off"
                aria-label=(v.t("IP addresses, with commas", "IP 地址（逗号分隔）"));
            input name="label" placeholder="zone=east,west" autocomplete="off"
                aria-label=(v.t("A label and its values", "标签及其取值"));
        }
    }
}

/// Going on from here leads to an ordinary review, against the other person's version.
async fn conflict(
    v: &Visit<'_>,
    key: &ConfigKey,
    present: Option<Config>,
    draft: &Draft,
) -> Result<Reply> {
    let base = match v.app.configs.version(&v.caller, key, v.required_id("base")?).await {
        Ok(version) => Some(version),
        Err(Error::NotFound(..)) => None,
        Err(error) => return Err(error),
    };
    let (mut theirs, mut merged) = (None, None);
    if let (Some((before, base)), Some(present)) = (base, &present) {
        let (now, lines) =
            (&present.head.latest, diff::texts(v, &base, &present.content.text).await?);
        theirs = Some(html! { (diff::attributes(v, &before.attributes, &now.attributes)) (lines) });
        let fields =
            merge_fields([&before.attributes, &draft.attributes, &now.attributes], now.revision);
        let texts = [base, draft.content.clone(), present.content.text.clone()];
        merged = off_thread(move || merge(&texts)).await?.zip(fields);
    }
    let overwritten = changes(v, present.as_ref(), draft).await?;
    let head = match &present {
        Some(present) => Some(present.head.clone()),
        None => v.app.configs.history_head(&v.caller, key)?,
    };
    let revision = present.as_ref().map_or(0, |it| it.head.latest.revision);
    let title = match present {
        None => {
            v.t("Someone deleted this config while you were editing", "编辑期间有人删除了此配置")
        }
        Some(_) if draft.expected == Expected::Absent => {
            v.t("This config exists already", "此配置已存在")
        }
        Some(_) => {
            v.t("Someone changed this config while you were editing", "编辑期间有人修改了此配置")
        }
    };
    let body = html! {
        (hidden("base", revision))
        (notice("warn", html! {
            p { (v.t("Nothing was published, and your text is still in the editor.", "尚未发布，你的内容仍保留在编辑器中。")) }
            @if let Some(head) = &head { (byline(v, &head.latest)) }
        }))
        @if let Some(theirs) = theirs { h3 { (v.t("What they changed", "对方的修改")) } (theirs) }
        @if let Some((merged, fields)) = merged {
            div.row {
                button.primary type="button" data-merged=(editor::source(&merged)) data-fields=(fields) {
                    (v.t("Keep both changes", "合并双方的修改"))
                }
                span.muted { (v.t("They touch different lines. The result goes into the editor.", "双方修改了不同的行，合并结果会放入编辑器。")) }
            }
        }
        h3 { (v.t("What overwriting would change", "覆盖将带来的变化")) }
        (overwritten)
    };
    Dialog::dangerous(title, v.t("Overwrite…", "覆盖…")).leading_on().wide().show(v, body)
}

/// The editor's fields after a merge, as JSON. `None` if both have changed the same one.
fn merge_fields(versions: [&Attributes; 3], revision: u64) -> Option<String> {
    let merged = |read: fn(&Attributes) -> &str| {
        let [base, ours, theirs] = versions.map(read);
        if ours == base { Some(theirs) } else { [base, ours].contains(&theirs).then_some(ours) }
    };
    let fields = serde_json::json!({
        "base": revision.to_string(),
        "type": merged(|it| it.kind.name())?,
        "description": merged(|it| &it.description)?,
        "tags": merged(|it| &it.tags)?,
        "app": merged(|it| &it.app)?,
    });
    Some(fields.to_string())
}

/// `None` unless both changes fit together.
fn merge(texts: &[String; 3]) -> Option<String> {
    let [base, ours, theirs] = texts.each_ref().map(String::as_str);
    let is_small = texts.iter().all(|text| text.len() <= LARGEST_MERGE_BYTES);
    let merge = is_small.then(|| TextMerge::from_lines(base, ours, theirs))?;
    (!merge.is_conflicted()).then(|| merge.to_string())
}
