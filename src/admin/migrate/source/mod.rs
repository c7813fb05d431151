//! Reads a running Nacos, r-nacos or Nacre. Apart from logging in, it sends only GET requests.

mod accounts;
mod configs;
mod history;
mod link;
mod row;
mod services;

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use serde_json::Value;

pub use configs::Listed;
pub use link::{Address, Credentials, Failure};
pub use services::ListedService;

use crate::model::DEFAULT_NAMESPACE;
use crate::wire::typed::item::Body;
use crate::wire::typed::item_name::Kind;
use crate::wire::typed::{Item, ItemName, NamespaceRequest};
use link::{Link, Query, Result};
use row::Row;

/// Which routes the source answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    /// Nacos 1.x and 2.x.
    V1,
    V3,
    /// The port of r-nacos that SDKs use. It has a part of v1.
    RnacosOpen,
    RnacosConsole,
}

pub struct Source {
    link: Link,
    dialect: Dialect,
    /// Only v1 shows a config's `use`, `effect` and `schema`, and Nacos 3 has it switched off.
    has_v1_detail: bool,
    /// Only Nacre does.
    lists_grays: bool,
}

/// What earlier runs copied, and how much of a config's history the server takes.
#[derive(Default)]
pub struct Earlier {
    /// Each thing by kind and path, with the last change in its history that was copied.
    pub cursors: BTreeMap<(Kind, Vec<String>), u64>,
    pub most_versions: usize,
    pub most_bytes: usize,
}

/// What came of reading something.
#[derive(Default)]
pub struct Haul {
    pub items: Vec<Item>,
    /// What an operator should know of things that were left out on purpose, whole or in part.
    pub remarks: Vec<(ItemName, String)>,
}

impl Haul {
    fn add(&mut self, name: ItemName, body: Body) {
        self.items.push(Item { name: Some(name), body: Some(body) });
    }
}

pub fn name<'a>(kind: Kind, path: impl IntoIterator<Item = &'a str>) -> ItemName {
    ItemName { kind: kind.into(), path: path.into_iter().map(String::from).collect() }
}

impl Source {
    /// Finds out what runs at `address`, and logs in.
    pub async fn open(address: &Address, login: Option<Credentials>) -> anyhow::Result<Self> {
        let mut link = Link::new(address, login)?;
        let cannot = || format!("cannot read from {address}");
        let dialect = Self::recognise(&mut link, address).await.with_context(cannot)?;
        let mut source = Self { link, dialect, has_v1_detail: true, lists_grays: false };
        if dialect == Dialect::V3 {
            let any = [("show", "all"), ("dataId", "any"), ("group", "any"), ("tenant", "")];
            source.has_v1_detail = source.link.offers("/v1/cs/configs", &any).await?;
            source.lists_grays = source.link.offers(configs::GRAY_LIST, &[]).await?;
        }
        Ok(source)
    }

    async fn recognise(link: &mut Link, address: &Address) -> anyhow::Result<Dialect> {
        link.enter(link::RNACOS_CONSOLE);
        let greeting = link.peek(namespace_route(Dialect::RnacosConsole)).await?;
        if serde_json::from_str::<Value>(&greeting).is_ok_and(|it| it["success"].is_boolean()) {
            link.log_in().await?;
            link.get(namespace_route(Dialect::RnacosConsole), &[]).await?;
            return Ok(Dialect::RnacosConsole);
        }
        let old = if greeting.contains("R-NACOS") { Dialect::RnacosOpen } else { Dialect::V1 };
        let mut refusal = None;
        for context in address.context_paths() {
            link.enter(context);
            match link.log_in().await {
                Err(failure) if failure.is_absent() => continue,
                other => other?,
            }
            for dialect in [Dialect::V3, old] {
                match link.get(namespace_route(dialect), &[]).await {
                    Ok(list) if list.is_array() => return Ok(dialect),
                    Err(failure @ Failure::Lost(_)) => bail!(failure),
                    Err(failure) if !failure.is_absent() => _ = refusal.get_or_insert(failure),
                    _ => {}
                }
            }
        }
        match refusal {
            Some(refusal) => bail!(refusal),
            None => bail!(
                "it is no Nacos; --from takes the address that SDKs use, such as http://nacos:8848"
            ),
        }
    }

    pub fn product(&self) -> &'static str {
        match self.dialect {
            Dialect::V1 => "Nacos 1.x or 2.x",
            Dialect::V3 if self.lists_grays => "Nacre",
            Dialect::V3 => "Nacos 3.x",
            Dialect::RnacosOpen | Dialect::RnacosConsole => "r-nacos",
        }
    }

    /// What this source has no way to give.
    pub fn blind_spots(&self) -> Vec<&'static str> {
        const TAGS: &str = "Nacos cannot list gray versions by tag, so only those that its history \
            names are copied, which takes Nacos 2.5 or later.";
        const DETAIL: &str = "The configs' use, effect and schema were not copied. Nacos 3 shows \
            them only with nacos.core.api.compatibility.console.enabled=true.";
        const CONSOLE: &str = "This port of r-nacos hides the configs' types, descriptions and \
            history, offline instances and users. Give --from its console's port to copy them.";
        match self.dialect {
            Dialect::RnacosOpen => vec![CONSOLE],
            Dialect::RnacosConsole => vec![],
            _ if self.lists_grays => vec![],
            _ if self.has_v1_detail => vec![TAGS],
            _ => vec![TAGS, DETAIL],
        }
    }

    /// The ids of all namespaces, and an item for each but the default one.
    pub async fn namespaces(&self) -> Result<(Vec<String>, Haul)> {
        let (mut ids, mut haul) = (vec![DEFAULT_NAMESPACE.to_owned()], Haul::default());
        for row in self.link.get(namespace_route(self.dialect), &[]).await?.rows(&[])? {
            let id = row.text(&["namespace", "namespaceId"]);
            if id.is_empty() || ids.iter().any(|known| known == id) {
                continue;
            }
            let shown = row.text(&["namespaceShowName", "namespaceName"]);
            let request = NamespaceRequest {
                id: id.to_owned(),
                name: (!shown.is_empty()).then(|| shown.to_owned()),
                description: Some(row.text(&["namespaceDesc"]).to_owned()),
            };
            haul.add(name(Kind::Namespace, [id]), Body::Namespace(request));
            ids.push(id.to_owned());
        }
        Ok((ids, haul))
    }

    /// Every row of a paged list, each made into what is kept of it.
    async fn pages<T>(
        &self,
        route: &str,
        query: &Query<'_>,
        size: usize,
        keep: impl Fn(&Value) -> T,
    ) -> Result<Vec<T>> {
        let (mut all, size) = (Vec::new(), size.to_string());
        for number in 1_u64.. {
            let number = number.to_string();
            let paging = [("pageNo", &*number), ("pageSize", &size)];
            let page = self.link.get(route, &[query, &paging].concat()).await?;
            let rows = page.rows(&["pageItems", "serviceList", "list"])?;
            all.extend(rows.iter().map(&keep));
            // Past the end, Nacos 2 may repeat a page, so the total decides.
            let total = page.number(&["totalCount", "count"]).unwrap_or(0);
            if all.len() as u64 >= total {
                break;
            }
            if rows.is_empty() {
                let count = all.len();
                return Err(Failure::Odd(format!(
                    "the list ends after {count} of {total} entries"
                )));
            }
        }
        Ok(all)
    }
}

fn namespace_route(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::V1 | Dialect::RnacosOpen => "/v1/console/namespaces",
        Dialect::V3 => "/v3/admin/core/namespace/list",
        Dialect::RnacosConsole => "/namespaces/list",
    }
}
