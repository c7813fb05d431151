//! Configs as `nacre.v1` spells them.

use std::net::IpAddr;

use crate::api::audience;
use crate::config::{Config, Draft, Query, syntax};
use crate::model::{
    Attributes, Audience, ChangeKind, ConfigKey, ConfigType, DEFAULT_GROUP, Error, Expected,
    Pattern, Result, Target, Version,
};
use crate::wire::typed::{self as wire, gray::Rule};

pub fn key(key: Option<wire::ConfigKey>) -> Result<ConfigKey> {
    let wire::ConfigKey { namespace, group, data_id } = key.unwrap_or_default();
    ConfigKey::new(&namespace, if group.is_empty() { DEFAULT_GROUP } else { &group }, &data_id)
}

impl From<&ConfigKey> for wire::ConfigKey {
    fn from(key: &ConfigKey) -> Self {
        let [namespace, group, data_id] = key.parts().map(String::from);
        Self { namespace, group, data_id }
    }
}

pub fn draft(request: wire::PublishRequest) -> Result<(ConfigKey, Draft)> {
    let key = key(request.key)?;
    let draft = Draft {
        content: request.content,
        attributes: attributes(&key, request.attributes.unwrap_or_default())?,
        expected: Expected::revision(request.expected_revision),
        note: request.note.into(),
        target: request.gray.map(target).transpose()?,
    };
    Ok((key, draft))
}

pub fn attributes(key: &ConfigKey, given: wire::Attributes) -> Result<Attributes> {
    let kind = match (&*given.r#type, ConfigType::named(&given.r#type)) {
        ("", _) => syntax::infer_type(key.name()),
        (name, kind) if kind.name().eq_ignore_ascii_case(name) => kind,
        _ => {
            let reason = "must be text, json, xml, yaml, html, properties or toml";
            return Err(Error::invalid("type", reason));
        }
    };
    Ok(Attributes {
        kind,
        app: given.app.into(),
        description: given.description.into(),
        tags: given.tags.join(",").into(),
        usage: given.usage.into(),
        effect: given.effect.into(),
        schema: given.schema.into(),
        encrypted_data_key: given.encrypted_data_key.into(),
    })
}

pub fn target(gray: wire::Gray) -> Result<Target> {
    // Ignoring a name without a rule would hand a trial version to every client.
    let target = match gray.rule.ok_or_else(|| Error::missing("addresses, tag or label"))? {
        Rule::Addresses(list) => Target::addresses(&list)?,
        Rule::Tag(tag) => Target::tag(&tag)?,
        Rule::Label(rule) => Target::label(&gray.name, &rule)?,
    };
    if !gray.name.is_empty() && gray.name != target.name() {
        return Err(Error::invalid("name", "can be chosen only for a release by label"));
    }
    Ok(target)
}

pub fn audience(ip: IpAddr, given: Option<wire::Audience>) -> Audience {
    let wire::Audience { tag, app, labels } = given.unwrap_or_default();
    audience::new(Some(ip), &tag, &app, labels.iter().map(|(name, value)| (&**name, &**value)))
}

pub fn query(request: wire::ListConfigsRequest) -> Query {
    Query {
        data_id: Pattern::wildcard(&request.data_id),
        group: Pattern::wildcard(&request.group),
        content: Pattern::containing(&request.containing),
        tags: request.tags,
        deleted: request.deleted,
        ..Query::default()
    }
}

/// Without its content.
pub fn summary(key: &ConfigKey, found: Option<&Version>, gray: Option<&Target>) -> wire::Config {
    let describe = |target: &Target| {
        let rule = match target {
            Target::Addresses(_) => Rule::Addresses,
            Target::Tag(_) => Rule::Tag,
            Target::Label { .. } => Rule::Label,
        };
        wire::Gray { name: target.name(), rule: Some(rule(target.to_string())) }
    };
    wire::Config {
        key: Some(key.into()),
        version: found.map(version),
        content: None,
        gray: gray.map(describe),
    }
}

pub fn config(key: &ConfigKey, found: Option<Config>) -> wire::Config {
    let Some(Config { head, content, gray }) = found else { return summary(key, None, None) };
    let described = summary(key, Some(&head.latest), gray.as_ref().map(|gray| &gray.target));
    wire::Config { content: Some(content.text.clone()), ..described }
}

pub fn version(version: &Version) -> wire::Version {
    let attributes = &version.attributes;
    let change = match version.change {
        ChangeKind::Created => "created",
        ChangeKind::Updated => "updated",
        ChangeKind::Deleted => "deleted",
    };
    wire::Version {
        revision: version.revision,
        change: change.to_owned(),
        time_ms: version.time_ms,
        user: version.author.user.to_string(),
        ip: version.author.ip.to_string(),
        note: version.note.to_string(),
        md5: version.fingerprint.md5.to_string(),
        bytes: version.fingerprint.bytes,
        attributes: Some(wire::Attributes {
            r#type: attributes.kind.name().to_owned(),
            app: attributes.app.to_string(),
            description: attributes.description.to_string(),
            tags: attributes.tags().map(String::from).collect(),
            usage: attributes.usage.to_string(),
            effect: attributes.effect.to_string(),
            schema: attributes.schema.to_string(),
            encrypted_data_key: attributes.encrypted_data_key.to_string(),
        }),
    }
}
