//! A source's configs and their gray versions.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use serde_json::{Value, json};

use super::history::History;
use super::link::{Failure, Result};
use super::row::Row;
use super::{Dialect, Earlier, Haul, Source, name};
use crate::model::{BETA, ConfigType, DEFAULT_NAMESPACE, Md5};
use crate::wire::typed::gray::Rule;
use crate::wire::typed::item::{Body, Past, Versions};
use crate::wire::typed::item_name::Kind;
use crate::wire::typed::{Attributes, Gray, ItemName, PublishRequest};

pub(super) const GRAY_LIST: &str = "/v3/admin/cs/config/gray/list";
const STEADY_TRIES: usize = 5;

/// A config as a list shows it.
pub struct Listed {
    /// Namespace, group and data id.
    pub path: [String; 3],
    pub md5: Option<Md5>,
    /// The names of its gray versions, if the source can list them.
    grays: Option<Vec<String>>,
    /// How the source spells its namespace.
    tenant: CompactString,
    /// The source has a different config under the other spelling of the default namespace.
    has_twin: bool,
}

impl Listed {
    pub fn name(&self) -> ItemName {
        name(Kind::Config, self.path.iter().map(String::as_str))
    }

    fn gray_name(&self, gray: &str) -> ItemName {
        name(Kind::Gray, self.path.iter().map(String::as_str).chain([gray]))
    }
}

impl Source {
    /// The parameters that name a config, as every generation spells them, and `more`.
    pub(super) fn naming<'a>(
        &self,
        config: &'a Listed,
        more: &[(&'a str, &'a str)],
    ) -> Vec<(&'a str, &'a str)> {
        let [_, group, id] = config.path.each_ref().map(String::as_str);
        let tenant = config.tenant.as_str();
        let key = [("tenant", tenant), ("group", group), ("dataId", id)];
        let in_v3 = [("namespaceId", tenant), ("groupName", group)];
        [&key[..], if self.dialect == Dialect::V3 { &in_v3[..] } else { &[] }, more].concat()
    }

    /// In order, and each once even if the pages shifted.
    pub async fn configs(&self, namespace: &str) -> Result<Vec<Listed>> {
        let tenants = match (namespace, self.dialect) {
            // What a client published to `public` is apart from the default, and in no list of namespaces.
            (DEFAULT_NAMESPACE, Dialect::V1) => &["", namespace][..],
            (DEFAULT_NAMESPACE, Dialect::RnacosOpen | Dialect::RnacosConsole) => &[""],
            _ => &[namespace],
        };
        let mut all = Vec::new();
        for tenant in tenants {
            all.extend(self.configs_of(namespace, tenant).await?);
        }
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all.dedup_by(|later, kept| {
            let is_same = later.path == kept.path;
            kept.has_twin |= is_same && later.tenant != kept.tenant && later.md5 != kept.md5;
            is_same
        });
        Ok(all)
    }

    async fn configs_of(&self, namespace: &str, tenant: &str) -> Result<Vec<Listed>> {
        let in_v1 = [("search", "accurate"), ("tenant", tenant), ("group", ""), ("dataId", "")];
        let in_v3 =
            [("search", "blur"), ("namespaceId", tenant), ("groupName", ""), ("dataId", "")];
        // A page of v1 holds the contents.
        let (route, query, size) = match self.dialect {
            Dialect::V1 | Dialect::RnacosOpen => ("/v1/cs/configs", &in_v1[..], 500),
            Dialect::V3 => ("/v3/admin/cs/config/list", &in_v3[..], 5000),
            Dialect::RnacosConsole => ("/config/list", &in_v1[1..2], 5000),
        };
        let path = |row: &Value| {
            [namespace, row.text(&["groupName", "group"]), row.text(&["dataId"])].map(String::from)
        };
        let listed =
            |path, md5, grays| Listed { path, md5, grays, tenant: tenant.into(), has_twin: false };
        let keep = |row: &Value| {
            let md5 = row["content"].as_str().map(Md5::of).or(Md5::claimed(row.text(&["md5"])));
            listed(path(row), md5, None)
        };
        let mut all = self.pages(route, query, size, keep).await?;
        if self.lists_grays {
            let mut grays = BTreeMap::<_, Vec<_>>::new();
            for row in self.link.get(GRAY_LIST, &in_v3[1..2]).await?.rows(&[])? {
                grays.entry(path(row)).or_default().push(row.text(&["grayName"]).to_owned());
            }
            all.iter_mut().for_each(|it| it.grays = grays.remove(&it.path).or(Some(Vec::new())));
            // These have no main version.
            let alone = grays.into_iter();
            all.extend(alone.map(|(path, grays)| listed(path, None, Some(grays))));
        }
        Ok(all)
    }

    /// The config with what is new in its history, and its gray versions.
    pub async fn config(&self, config: &Listed, earlier: &Earlier) -> Result<Haul> {
        if config.has_twin {
            let reason = "the source has one in the namespace \"\" and another in \"public\", \
                which are the same here; make them equal, or delete one";
            return Err(Failure::Odd(reason.to_owned()));
        }
        let (mut haul, mut names) = (Haul::default(), BTreeSet::from([BETA.to_owned()]));
        let (mut kind, mut expected) = (String::new(), BTreeSet::new());
        if let Some(History { versions, cursor, grays, remark }) =
            self.steady(config, earlier).await?
        {
            let attributes = versions.last().and_then(|present| present.attributes.as_ref());
            kind = attributes.map(|it| it.r#type.clone()).unwrap_or_default();
            haul.add(config.name(), Body::Config(Versions { versions, cursor }));
            haul.remarks.extend(remark.map(|remark| (config.name(), remark)));
            names.extend(grays.iter().cloned());
            expected = grays;
        }
        // A gray version may outlive the history that named it.
        let first = (Kind::Gray, config.path.to_vec());
        let known = earlier.cursors.range(&first..).map(|((kind, path), _)| (kind, path));
        let known =
            known.take_while(|(kind, path)| **kind == Kind::Gray && path.starts_with(&first.1));
        names.extend(known.filter_map(|(_, path)| path.last().cloned()));
        let names = match (&config.grays, self.dialect) {
            (Some(listed), _) => listed.iter().cloned().collect(),
            (None, Dialect::RnacosOpen | Dialect::RnacosConsole) => BTreeSet::new(),
            (None, Dialect::V1 | Dialect::V3) => names,
        };
        for gray in names {
            match self.gray(config, &gray, &kind).await {
                Ok(Some(found)) => haul.add(config.gray_name(&gray), Body::Gray(found)),
                Ok(None) if gray != BETA && expected.contains(&gray) => {
                    let remark = "not copied, as the history names it but the source serves none";
                    haul.remarks.push((config.gray_name(&gray), remark.to_owned()));
                }
                Ok(None) => {}
                Err(Failure::Odd(reason)) if gray != BETA => {
                    haul.remarks
                        .push((config.gray_name(&gray), format!("not copied, as {reason}")));
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(haul)
    }

    /// The present version and the history come from separate requests, and fit together only if
    /// nobody wrote in between.
    async fn steady(&self, config: &Listed, earlier: &Earlier) -> Result<Option<History>> {
        let copied = earlier.cursors.get(&(Kind::Config, config.path.to_vec())).copied();
        let mut found = self.present(config).await?;
        for _ in 0..STEADY_TRIES {
            let Some(present) = found else { return Ok(None) };
            let history = self.history(config, present.clone(), copied, earlier).await?;
            // A write in between would show as a change in the history.
            if copied.map_or(history.versions.len() == 1, |copied| history.cursor <= copied) {
                return Ok(Some(history));
            }
            found = self.present(config).await?;
            if found.as_ref() == Some(&present) {
                return Ok(Some(history));
            }
        }
        Err(Failure::Odd("it keeps changing while it is read".to_owned()))
    }

    /// `None` if it was deleted after it was listed.
    async fn present(&self, config: &Listed) -> Result<Option<Past>> {
        let find = async |route, more| self.link.find(route, &self.naming(config, more)).await;
        let row = match self.dialect {
            Dialect::RnacosOpen => self.served(config, &[]).await?,
            Dialect::RnacosConsole => find("/config/info", &[]).await?,
            _ if self.has_v1_detail => find("/v1/cs/configs", &[("show", "all")]).await?,
            _ => find("/v3/admin/cs/config", &[]).await?,
        };
        if row.is_null() {
            return Ok(None);
        }
        Ok(Some(Past {
            content: Some(checked_content(&row)?),
            attributes: Some(attributes(&row)),
            time_ms: row.time(&["modifyTime"]),
            user: row.text(&["createUser"]).to_owned(),
            ip: row.text(&["createIp"]).to_owned(),
        }))
    }

    /// What a client gets, in the shape of a config's detail.
    async fn served(&self, config: &Listed, more: &[(&str, &str)]) -> Result<Value> {
        let query = self.naming(config, more);
        let row = self.link.request("/v1/cs/configs", &query, |answer| {
            let header = |name| answer.headers.get(name).and_then(|it| it.to_str().ok());
            let media = header("content-type").unwrap_or_default();
            Ok(json!({
                "content": answer.text,
                "md5": header("content-md5"),
                "encryptedDataKey": header("encrypted-data-key"),
                "type": header("config-type").or(["json", "xml", "html"].into_iter().find(|it| media.contains(it))),
                "isBeta": header("isbeta") == Some("true"),
            }))
        });
        match row.await {
            Err(failure) if failure.is_absent() => Ok(Value::Null),
            other => other,
        }
    }

    /// `kind` is the type of the main version, which Nacos does not repeat for a gray one.
    async fn gray(
        &self,
        config: &Listed,
        gray: &str,
        kind: &str,
    ) -> Result<Option<PublishRequest>> {
        let find = async |route, more| self.link.find(route, &self.naming(config, more)).await;
        let (by_name, tag) = ([("grayName", gray)], gray.strip_prefix("tag_"));
        let row = match (self.dialect, tag) {
            _ if self.lists_grays => find("/v3/admin/cs/config/gray", &by_name).await?,
            (Dialect::V3, _) if gray == BETA => find("/v3/admin/cs/config/beta", &[]).await?,
            _ if gray == BETA => find("/v1/cs/configs", &[("beta", "true")]).await?,
            (_, Some(tag)) => self.served(config, &[("tag", tag)]).await?,
            (_, None) => return Err(Failure::Odd("Nacos has no route that shows it".to_owned())),
        };
        if row.is_null() {
            return Ok(None);
        }
        if row["isBeta"] == true {
            return Err(Failure::Odd("this machine is served the beta version instead".to_owned()));
        }
        let expression = row.object(&["grayRule"]).text(&["expr"]).to_owned();
        let rule = match tag {
            Some(tag) => Rule::Tag(tag.to_owned()),
            None if gray != BETA => Rule::Label(expression),
            None => Rule::Addresses(row["betaIps"].as_str().map_or(expression, String::from)),
        };
        let mut attributes = attributes(&row);
        if !self.lists_grays {
            kind.clone_into(&mut attributes.r#type);
        }
        Ok(Some(PublishRequest {
            content: checked_content(&row)?,
            attributes: Some(attributes),
            gray: Some(Gray { name: gray.to_owned(), rule: Some(rule) }),
            ..PublishRequest::default()
        }))
    }
}

fn checked_content(row: &Value) -> Result<String> {
    let odd = |reason: &str| Failure::Odd(reason.to_owned());
    let content = row.field(&["content", "value"]).as_str();
    let content = content.ok_or_else(|| odd("the answer holds no content"))?;
    if Md5::claimed(row.text(&["md5"])).is_none_or(|md5| md5 == Md5::of(content)) {
        return Ok(content.to_owned());
    }
    Err(odd(if row.text(&["encryptedDataKey"]).is_empty() {
        "the source's MD5 is not that of its content; publish it again there"
    } else {
        "the source decrypts it when it is read; publish it here with the SDK that encrypts it"
    }))
}

/// From a config's detail, or from the `extInfo` of a history record.
pub(super) fn attributes(row: &Value) -> Attributes {
    let text = |names| row.text(names).to_owned();
    let tags = row.text(&["configTags", "config_tags"]).split(',').map(str::trim);
    Attributes {
        // Where the source has no type, the server infers one from the name.
        r#type: match row.text(&["type", "configType"]) {
            "" => String::new(),
            "yml" => ConfigType::Yaml.name().to_owned(),
            name => ConfigType::named(name).name().to_owned(),
        },
        app: text(&["appName"]),
        description: text(&["desc", "c_desc"]),
        tags: tags.filter(|tag| !tag.is_empty()).map(String::from).collect(),
        usage: text(&["use", "c_use"]),
        effect: text(&["effect"]),
        schema: text(&["schema", "c_schema"]),
        encrypted_data_key: text(&["encryptedDataKey"]),
    }
}
