//! A publish as the Nacos protocols describe it: they use the same names over gRPC and HTTP.

use std::borrow::Cow;

use crate::config::Draft;
use crate::model::{Attributes, ConfigType, Error, Expected, Md5, Result, Target};

/// `field` gives an attribute's text, empty if it is absent.
pub fn read<'a>(
    content: String,
    cas_md5: &str,
    field: impl Fn(&str) -> Result<Cow<'a, str>>,
) -> Result<Draft> {
    let text = |name: &str| field(name).map(|text| Box::<str>::from(text.trim()));
    let target = match [text("betaIps")?, text("tag")?, text("grayRuleExp")?, text("grayName")?] {
        [addresses, ..] if !addresses.is_empty() => Some(Target::addresses(&addresses)?),
        [_, tag, ..] if !tag.is_empty() => Some(Target::tag(&tag)?),
        // A name without a rule is refused too: ignoring it would hand a trial version to every client.
        [.., rule, name] if !rule.is_empty() || !name.is_empty() => {
            Some(Target::label(&name, &rule)?)
        }
        _ => None,
    };
    let expected = match (Md5::claimed(cas_md5), expected(&field)?) {
        (Some(md5), Expected::Anything) => Expected::Md5(md5),
        (Some(_), _) => return Err(Error::invalid("casMd5", "cannot go with 'expectedRevision'")),
        (None, expected) => expected,
    };
    let attributes = Attributes {
        kind: ConfigType::named(field("type")?.trim()),
        app: text("appName")?,
        description: text("desc")?,
        tags: text("config_tags")?,
        usage: text("use")?,
        effect: text("effect")?,
        schema: text("schema")?,
        encrypted_data_key: text("encryptedDataKey")?,
    };
    Ok(Draft { content, attributes, expected, note: text("note")?, target })
}

pub fn expected<'a>(field: impl Fn(&str) -> Result<Cow<'a, str>>) -> Result<Expected> {
    const FIELD: &str = "expectedRevision";
    Ok(Expected::revision(super::scalar::id(FIELD, &field(FIELD)?)?))
}
