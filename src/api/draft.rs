//! A publish as the Nacos protocols describe it: they use the same names over gRPC and HTTP.

use std::borrow::Cow;

use crate::config::Draft;
use crate::model::{Attributes, ConfigType, Error, Md5, Result};

/// `field` gives an attribute's text, empty if it is absent.
pub fn read<'a>(
    content: String,
    cas_md5: &str,
    field: impl Fn(&str) -> Result<Cow<'a, str>>,
) -> Result<Draft> {
    let text = |name: &str| field(name).map(|text| Box::<str>::from(text.trim()));
    // Ignoring these would hand a trial version to every client.
    for gray in ["betaIps", "tag"] {
        if !text(gray)?.is_empty() {
            return Err(Error::Unsupported(format!("gray release ('{gray}')")));
        }
    }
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
    Ok(Draft { content, attributes, expected: Md5::claimed(cas_md5), note: Box::default() })
}
