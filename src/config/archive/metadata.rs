//! The metadata file, in both of its layouts. Nacos skips the attributes in it that it does not export itself.

use std::collections::BTreeMap;
use std::fmt::Display;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::METADATA;
use crate::config::{Found, syntax};
use crate::model::{Attributes, ConfigType, Error, Result, Set};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    /// YAML, with an item for each config.
    V2,
    /// Lines of `<group>.<dataId>.<attribute>=<value>`.
    V1,
}

/// The attributes of one config, by their names in the file.
type Fields = BTreeMap<String, Option<String>>;

#[derive(Serialize, Deserialize)]
struct Document {
    metadata: Option<Vec<Fields>>,
}

pub(super) struct Metadata {
    layout: Layout,
    /// By `Layout::label`.
    configs: BTreeMap<String, Fields>,
}

impl Layout {
    pub(super) const ALL: [Self; 2] = [Self::V2, Self::V1];

    pub(super) fn file_name(self) -> &'static str {
        match self {
            Self::V1 => ".meta.yml",
            Self::V2 => ".metadata.yml",
        }
    }

    fn label(self, group: &str, data_id: &str) -> String {
        match (self, data_id.rsplit_once('.')) {
            (Self::V1, Some((stem, extension))) => format!("{group}.{stem}~{extension}"),
            (Self::V1, None) => format!("{group}.{data_id}"),
            (Self::V2, _) => format!("{group}/{data_id}"),
        }
    }

    fn app_field(self) -> &'static str {
        if self == Self::V1 { "app" } else { "appName" }
    }

    fn fields(self, attributes: &Attributes) -> impl Iterator<Item = (&'static str, &str)> {
        // Taken apart, so that a new attribute cannot be forgotten here.
        let Attributes { kind, app, description, tags, usage, effect, schema, encrypted_data_key } =
            attributes;
        let all: [(_, &str); 8] = [
            ("type", kind.name()),
            (self.app_field(), app),
            ("desc", description),
            ("configTags", tags),
            ("use", usage),
            ("effect", effect),
            ("schema", schema),
            ("encryptedDataKey", encrypted_data_key),
        ];
        all.into_iter().filter(|(_, value)| !value.is_empty())
    }

    pub(super) fn write(self, configs: &[Found]) -> Result<String> {
        match self {
            Self::V1 => write_lines(configs),
            Self::V2 => write_yaml(configs),
        }
    }

    pub(super) fn read(self, file: &[u8]) -> Result<Metadata> {
        let text = str::from_utf8(file).map_err(|_| self.bad("is not UTF-8 text"))?;
        let text = text.trim_start_matches('\u{feff}');
        let configs = if self == Self::V1 { read_lines(text) } else { read_yaml(text) }?;
        Ok(Metadata { layout: self, configs })
    }

    fn bad(self, reason: impl Display) -> Error {
        Error::invalid(METADATA, format_args!("in {} {reason}", self.file_name()))
    }
}

fn write_lines(configs: &[Found]) -> Result<String> {
    let (mut text, mut labels) = (String::new(), Set::default());
    for Found { key, head } in configs {
        let label = Layout::V1.label(key.group(), key.name());
        for (name, value) in Layout::V1.fields(&head.latest.attributes) {
            let value = value.replace('%', "%25").replace('=', "%3D");
            let value = value.replace('\r', "%0D").replace('\n', "%0A");
            text.extend([&label, ".", name, "=", &value, "\r\n"]);
        }
        if !labels.insert(label) {
            let reason = format_args!("cannot tell {key} from another config; use exportV2");
            return Err(Error::invalid("export", reason));
        }
    }
    Ok(text)
}

fn read_lines(text: &str) -> Result<BTreeMap<String, Fields>> {
    let mut configs = BTreeMap::<_, Fields>::new();
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    for (number, line) in (1..).zip(lines) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let parts = line
            .split_once('=')
            .and_then(|(name, value)| Some((name.trim().rsplit_once('.')?, value)));
        let Some(((label, field), value)) = parts else {
            return Err(Layout::V1
                .bad(format_args!("has line {number}, which is not <group>.<dataId>.app=<name>")));
        };
        let value = percent_decode_str(value.trim()).decode_utf8_lossy().into_owned();
        configs.entry(label.to_owned()).or_default().insert(field.to_owned(), Some(value));
    }
    Ok(configs)
}

fn write_yaml(configs: &[Found]) -> Result<String> {
    let item = |Found { key, head }: &Found| {
        let names = [("group", key.group()), ("dataId", key.name())];
        let fields = Layout::V2.fields(&head.latest.attributes).chain(names);
        fields.map(|(name, value)| (name.to_owned(), Some(value.to_owned()))).collect()
    };
    let document = Document { metadata: Some(configs.iter().map(item).collect()) };
    serde_saphyr::to_string(&document).map_err(Error::internal)
}

fn read_yaml(text: &str) -> Result<BTreeMap<String, Fields>> {
    let document: Document = serde_saphyr::from_str_with_options(text, syntax::yaml_options())
        .map_err(|error| Layout::V2.bad(format_args!("cannot be read: {error}")))?;
    let items = document.metadata.ok_or_else(|| Layout::V2.bad("has no list under 'metadata'"))?;
    let mut configs = BTreeMap::new();
    for (number, fields) in (1..).zip(items) {
        let [group, data_id] = ["group", "dataId"].map(|name| field(&fields, name));
        if group.is_empty() || data_id.is_empty() {
            return Err(Layout::V2.bad(format_args!("lacks the group or dataId of item {number}")));
        }
        let label = Layout::V2.label(group, data_id);
        if configs.get(&label).is_some_and(|earlier| *earlier != fields) {
            return Err(Layout::V2.bad(format_args!("describes {label} twice")));
        }
        configs.insert(label, fields);
    }
    Ok(configs)
}

fn field<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).and_then(Option::as_deref).unwrap_or_default().trim()
}

impl Metadata {
    /// An archive without a metadata file is one of the old layout that has nothing to say.
    pub fn none() -> Self {
        Self { layout: Layout::V1, configs: BTreeMap::new() }
    }

    pub fn names(&self, group: &str, data_id: &str) -> bool {
        self.configs.contains_key(&self.layout.label(group, data_id))
    }

    /// The attributes of a file and whether they are complete, or why it cannot be imported.
    pub fn describe(&self, group: &str, data_id: &str) -> Result<(Attributes, bool), String> {
        let nothing = Fields::new();
        let unnamed = (self.layout == Layout::V1).then_some(&nothing);
        let fields = self
            .configs
            .get(&self.layout.label(group, data_id))
            .or(unnamed)
            .ok_or("the metadata does not name it")?;
        let (text, kind) = (|name| field(fields, name).into(), field(fields, "type"));
        if !kind.is_empty() && !ConfigType::named(kind).name().eq_ignore_ascii_case(kind) {
            return Err(format!("the metadata gives it the unknown type {kind:?}"));
        }
        let attributes = Attributes {
            kind: if kind.is_empty() {
                syntax::infer_type(data_id)
            } else {
                ConfigType::named(kind)
            },
            app: text(self.layout.app_field()),
            description: text("desc"),
            tags: text("configTags"),
            usage: text("use"),
            effect: text("effect"),
            schema: text("schema"),
            encrypted_data_key: text("encryptedDataKey"),
        };
        Ok((attributes, self.layout == Layout::V2 || !kind.is_empty()))
    }

    /// The paths of the files that the archive should hold.
    pub fn promised(&self) -> impl Iterator<Item = &String> {
        self.configs.keys().filter(|_| self.layout == Layout::V2)
    }
}
