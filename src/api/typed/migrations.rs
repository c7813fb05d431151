//! `nacre.v1.Migrations`.

use std::net::Ipv4Addr;

use tonic::{Request, Response};

use super::{Replies, Reply, Typed, config_shapes as shapes, each, naming};
use crate::access::adopt_bcrypt;
use crate::admin::migrate::{Fate, Item, MOST_ITEMS, Manner, Memory, Past, Wanted};
use crate::model::{
    Address, Author, Checker, ClusterName, ClusterSettings, ConfigKey, Error, Grant, HttpCheck,
    Limits, Metadata, Name, Namespace, NamespaceInfo, Result, Rights, Selector, ServiceKey,
    ServiceSettings, SettingsEdit, check_length,
};
use crate::state::{Origin, Thing};
use crate::wire::typed::item::{self, Body};
use crate::wire::typed::item_name::Kind;
use crate::wire::typed::migrations_server::Migrations;
use crate::wire::typed::recall_response::Copied;
use crate::wire::typed::{
    self as wire, AdoptRequest, AdoptResponse, ItemName, RecallRequest, RecallResponse,
    adopt_response,
};

#[tonic::async_trait]
impl Migrations for Typed {
    type RecallStream = Replies<RecallResponse>;

    async fn recall(&self, request: Request<RecallRequest>) -> Reply<Self::RecallStream> {
        let Memory { receipts, most_versions, most_bytes } =
            self.app.migrations.recall(&self.caller, request.into_inner().source).await?;
        // Even with nothing to list there is one message, for the limits.
        let mut chunks = vec![Vec::new()];
        for (Origin { kind, path, .. }, receipt) in receipts {
            let name = Some(ItemName { kind: kind.into(), path });
            let copied = Copied { name, cursor: receipt.cursor };
            match chunks.last_mut().filter(|chunk| chunk.len() < MOST_ITEMS) {
                Some(chunk) => chunk.push(copied),
                None => chunks.push(vec![copied]),
            }
        }
        let most_bytes = most_bytes as u64;
        each(chunks, move |copied| RecallResponse { copied, most_versions, most_bytes })
    }

    async fn adopt(&self, request: Request<AdoptRequest>) -> Reply<AdoptResponse> {
        let AdoptRequest { source, items, dry_run, overwrite } = request.into_inner();
        let items = items.into_iter().take(MOST_ITEMS + 1);
        let items = items.map(|item| read(&source, item, &self.app.limits)).collect();
        let manner = Manner { dry_run, overwrite };
        let fates = self.app.migrations.adopt(&self.caller, items, manner).await?;
        Ok(Response::new(AdoptResponse { outcomes: fates.into_iter().map(outcome).collect() }))
    }
}

fn outcome(fate: Result<Fate>) -> adopt_response::Outcome {
    use adopt_response::Fate as Told;
    let reason = fate.as_ref().err().map(Error::to_string).unwrap_or_default();
    let fate = match fate {
        Ok(Fate::Added) => Told::Added,
        Ok(Fate::Updated) => Told::Updated,
        Ok(Fate::Removed) => Told::Removed,
        Ok(Fate::Same) => Told::Same,
        Ok(Fate::Kept) => Told::Kept,
        Ok(Fate::Conflict) => Told::Conflict,
        Err(_) => Told::Refused,
    };
    adopt_response::Outcome { fate: fate.into(), reason }
}

fn read(source: &str, item: wire::Item, limits: &Limits) -> Result<Item> {
    let name = item.name.unwrap_or_default();
    let thing = thing(&name)?;
    let cursor = if let Some(Body::Config(config)) = &item.body { config.cursor } else { 0 };
    let wanted = item.body.map(|body| wanted(&thing, body, limits)).transpose()?;
    let origin = Origin { source: source.into(), kind: name.kind() as u8, path: name.path };
    Ok(Item { origin, thing, wanted, cursor })
}

fn thing(name: &ItemName) -> Result<Thing> {
    name.path.iter().try_for_each(|part| check_length("path", part, 1024))?;
    Ok(match (name.kind(), &name.path[..]) {
        (Kind::Namespace, [id]) => Thing::Namespace(Namespace::new(id)?),
        (Kind::Config, [namespace, group, id]) => {
            Thing::Config(ConfigKey::new(namespace, group, id)?)
        }
        (Kind::Gray, [namespace, group, id, name]) => {
            Thing::Gray(ConfigKey::new(namespace, group, id)?, name.clone())
        }
        (Kind::Service, [namespace, group, name]) => {
            Thing::Service(ServiceKey::new(namespace, group, name)?)
        }
        (Kind::Instance, [namespace, group, name, ip, port]) => {
            let port = port.parse().map_err(|_| Error::invalid("port", "must be a number"))?;
            Thing::Instance(ServiceKey::new(namespace, group, name)?, Address::new(ip, port)?)
        }
        (Kind::User, [user]) => Thing::User(Name::new("user", user)?),
        (Kind::Binding, [role, user]) => {
            Thing::Binding { role: Name::new("role", role)?, user: Name::new("user", user)? }
        }
        (Kind::Permission, [role, resource, action]) => Thing::Permission {
            role: Name::new("role", role)?,
            grant: Grant::new(resource, Rights::named(action)?)?,
            resource: resource.as_str().into(),
        },
        _ => return Err(Error::invalid("path", "does not go with the item's kind")),
    })
}

fn wanted(thing: &Thing, body: Body, limits: &Limits) -> Result<Wanted> {
    Ok(match (thing, body) {
        (Thing::Namespace(id), Body::Namespace(given)) => Wanted::Namespace(NamespaceInfo {
            name: given.name.unwrap_or_else(|| id.to_string()),
            description: given.description.unwrap_or_default(),
        }),
        (Thing::Config(key), Body::Config(given)) => {
            let versions = given.versions.into_iter().map(|given| past(key, given));
            Wanted::Config(versions.collect::<Result<_>>()?)
        }
        (Thing::Gray(key, _), Body::Gray(given)) => Wanted::Gray(
            shapes::target(given.gray.unwrap_or_default())?,
            given.content,
            shapes::attributes(key, given.attributes.unwrap_or_default())?,
        ),
        (Thing::Service(_), Body::Service(given)) => Wanted::Service(settings(given, limits)?),
        (Thing::Instance(..), Body::Instance(given)) => {
            Wanted::Instance(naming::read_instance(given)?)
        }
        (Thing::User(_), Body::PasswordHash(hash)) if hash.is_empty() => {
            Wanted::UserWithoutPassword
        }
        (Thing::User(_), Body::PasswordHash(hash)) => Wanted::User(adopt_bcrypt(&hash)?),
        (Thing::Binding { .. } | Thing::Permission { .. }, Body::Present(_)) => Wanted::Present,
        _ => return Err(Error::invalid("body", "does not go with the item's name")),
    })
}

fn past(key: &ConfigKey, given: item::Past) -> Result<Past> {
    check_length("user", &given.user, 256)?;
    let attributes = shapes::attributes(key, given.attributes.unwrap_or_default())?;
    // Nacos stores whatever a proxy's header said.
    let ip = given.ip.parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into());
    Ok(Past {
        written: given.content.map(|content| (content, attributes)),
        time_ms: given.time_ms,
        author: Author { user: given.user.into(), ip },
    })
}

/// Built up by the edits that an operator would make, so that the same rules hold.
fn settings(given: item::Service, limits: &Limits) -> Result<ServiceSettings> {
    let mut edits = vec![SettingsEdit {
        protect_threshold: Some(given.protect_threshold),
        metadata: Some(Metadata::new(given.metadata)),
        selector: Some(Selector::parse(&given.selector)?),
        checks_paused: Some(given.checks_paused),
        cluster: None,
    }];
    for (name, check) in given.clusters {
        let cluster = Some((ClusterName::new(&name)?, cluster(check)?));
        edits.push(SettingsEdit { cluster, ..SettingsEdit::default() });
    }
    edits.into_iter().try_fold(ServiceSettings::default(), |settings, edit| {
        edit.check(limits)?;
        settings.edited(edit)
    })
}

fn cluster(given: item::Check) -> Result<ClusterSettings> {
    let checker = match &*given.r#type {
        "NONE" => Checker::None,
        "TCP" => Checker::Tcp,
        "MYSQL" => Checker::Mysql,
        "HTTP" => Checker::Http(HttpCheck {
            path: given.path.into(),
            headers: given.headers.into(),
            expected_status: given.expected_status.try_into().unwrap_or(u16::MAX),
        }),
        _ => return Err(Error::invalid("healthChecker", "must be TCP, HTTP, MYSQL or NONE")),
    };
    let usual = ClusterSettings::default().check_port;
    Ok(ClusterSettings {
        checker,
        check_port: given.port.map_or(usual, |port| port.try_into().unwrap_or(0)),
        checks_instance_port: given.port.is_none(),
        metadata: Metadata::new(given.metadata),
    })
}
