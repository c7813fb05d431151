//! Configs as each generation writes them.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, Generation};
use crate::model::{ConfigKey, Head, Version};

/// Writes configs for one call.
#[derive(Clone, Copy)]
pub struct Shapes {
    generation: Generation,
    /// How this client spells the default namespace.
    default_namespace: &'static str,
}

/// A config in a list. It has the names of v3 or those of the earlier generations.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item<'a> {
    id: String,
    data_id: &'a str,
    #[serde(flatten)]
    place: Place<'a>,
    md5: String,
    r#type: &'static str,
    app_name: &'a str,
    desc: &'a str,
    config_tags: &'a str,
    encrypted_data_key: &'a str,
    create_time: u64,
    modify_time: u64,
    revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Place<'a> {
    Old { tenant: &'a str, group: &'a str },
    New { namespace_id: &'a str, group_name: &'a str },
}

impl Shapes {
    pub fn of(call: &Call) -> Self {
        let generation = Generation::of(call);
        let is_named = generation == Generation::V3
            || super::tenant(call).is_ok_and(|tenant| !tenant.is_empty());
        Self { generation, default_namespace: if is_named { "public" } else { "" } }
    }

    pub fn namespace(self, key: &ConfigKey) -> &str {
        if key.namespace().is_default() { self.default_namespace } else { key.parts()[0] }
    }

    pub fn item<'a>(
        self,
        key: &'a ConfigKey,
        head: &'a Head,
        content: Option<&'a str>,
    ) -> Item<'a> {
        Item {
            id: head.id.to_string(),
            create_time: head.created_ms,
            ..self.version(key, &head.latest, content)
        }
    }

    /// Its id is its revision.
    pub fn version<'a>(
        self,
        key: &'a ConfigKey,
        version: &'a Version,
        content: Option<&'a str>,
    ) -> Item<'a> {
        let (namespace, group, attributes) =
            (self.namespace(key), key.group(), &*version.attributes);
        Item {
            id: version.revision.to_string(),
            data_id: key.name(),
            place: match self.generation {
                Generation::V3 => Place::New { namespace_id: namespace, group_name: group },
                _ => Place::Old { tenant: namespace, group },
            },
            md5: version.fingerprint.md5.to_string(),
            r#type: attributes.kind.name(),
            app_name: &attributes.app,
            desc: &attributes.description,
            config_tags: &attributes.tags,
            encrypted_data_key: &attributes.encrypted_data_key,
            create_time: version.time_ms,
            modify_time: version.time_ms,
            revision: version.revision,
            content,
        }
    }

    pub fn detail(self, key: &ConfigKey, head: &Head, content: Option<&str>) -> Value {
        let attributes = &head.latest.attributes;
        let more = json!({
            "createUser": head.creator.user,
            "createIp": head.creator.ip,
            "use": attributes.usage,
            "effect": attributes.effect,
            "schema": attributes.schema,
        });
        with(self.item(key, head, content), more)
    }
}

/// The fields of both objects. Those of `more` win.
pub fn with(base: impl Serialize, more: Value) -> Value {
    let mut all = json!(base);
    if let (Some(all), Value::Object(more)) = (all.as_object_mut(), more) {
        all.extend(more);
    }
    all
}
