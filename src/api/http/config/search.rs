//! Lists of configs.

use serde::Serialize;

use super::shapes::Shapes;
use super::{Generation, either, namespace, paging};
use crate::api::App;
use crate::api::http::{Call, Response, reply};
use crate::config::{Found, Query};
use crate::model::{ConfigType, Error, Page, Paging, Pattern, Result};

/// `name` reads the patterns for data id and group.
pub fn query(call: &Call, name: fn(&str) -> Pattern) -> Result<Query> {
    Ok(Query {
        data_id: name(&call.params.text("dataId")?),
        group: name(&either(call, "group", "groupName")?),
        app: Pattern::exact(&call.params.text("appName")?),
        tags: super::list(&either(call, "config_tags", "configTags")?).map(str::to_owned).collect(),
        kinds: super::list(&either(call, "types", "type")?).map(ConfigType::named).collect(),
        content: Pattern::containing(&either(call, "config_detail", "configDetail")?),
        deleted: false,
    })
}

fn asked(call: &Call) -> Result<Query> {
    match &*call.params.text("search")?.to_ascii_lowercase() {
        "" | "blur" => query(call, Pattern::wildcard),
        "accurate" => query(call, Pattern::exact),
        _ => Err(Error::invalid("search", "must be accurate or blur")),
    }
}

/// A list can be long, so it is encoded off the request threads.
async fn encode(work: impl FnOnce() -> Response + Send + 'static) -> Result<Response> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

fn items<'a, T, I: Serialize>(
    page: &'a Page<T>,
    paging: Paging,
    item: impl Fn(&'a T) -> I,
) -> impl Serialize {
    reply::page(Page { items: page.items.iter().map(item).collect(), total: page.total }, paging)
}

pub async fn with_contents(app: &App, call: &Call) -> Result<Response> {
    let (paging, shapes) = (paging(call)?, Shapes::of(call));
    let page =
        app.configs.search_contents(&call.caller, &namespace(call)?, asked(call)?, paging).await?;
    encode(move || {
        reply::json(&items(&page, paging, |(Found { key, head }, text)| {
            shapes.item(key, head, Some(text))
        }))
    })
    .await
}

pub async fn list(app: &App, call: &Call) -> Result<Response> {
    let (paging, shapes) = (paging(call)?, Shapes::of(call));
    let query = Query { deleted: call.params.flag("deleted")?.unwrap_or(false), ..asked(call)? };
    let page = app.configs.search(&call.caller, &namespace(call)?, query, paging).await?;
    encode(move || {
        reply::result(&items(&page, paging, |Found { key, head }| shapes.item(key, head, None)))
    })
    .await
}

pub async fn whole_namespace(app: &App, call: &Call) -> Result<Response> {
    let (is_bare, shapes) = (Generation::of(call) == Generation::V1, Shapes::of(call));
    let all =
        app.configs.search(&call.caller, &namespace(call)?, Query::default(), Paging::ALL).await?;
    encode(move || {
        let items = Vec::from_iter(
            all.items.iter().map(|Found { key, head }| shapes.item(key, head, None)),
        );
        if is_bare { reply::json(&items) } else { reply::result(&items) }
    })
    .await
}
