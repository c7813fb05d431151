//! A file on its way to becoming a config. Its bytes are published as they are.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::config::syntax;
use crate::model::{ConfigKey, ConfigType};
use crate::wire::typed::{Attributes, Config};

/// From this size on the Rust SDK cannot read a config.
const AWKWARD_BYTES: usize = 4 << 20;

pub struct Source {
    pub name: String,
    pub text: String,
}

/// `-` stands for standard input.
pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path == "-" {
        true => std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => std::fs::read(path),
    };
    read.with_context(|| format!("cannot read {}", name(path)))
}

fn name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let name = name(path);
        let text = String::from_utf8(bytes(path)?).map_err(|error| {
            let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = good.iter().filter(|&&byte| byte == b'\n').count() + 1;
            anyhow!("{name}, line {line}: this is not UTF-8 text; save the file as UTF-8")
        })?;
        Ok(Self { name, text })
    }

    /// What describes it once published: all that describes the `present` version, and a type.
    pub fn attributes(&self, key: &ConfigKey, present: &Config) -> Attributes {
        let version = present.version.as_ref();
        let mut attributes = version.and_then(|it| it.attributes.clone()).unwrap_or_default();
        let kinds = [
            ConfigType::named(&attributes.r#type),
            syntax::infer_type(key.name()),
            syntax::infer_type(&self.name),
        ];
        // Text is also what clients store when they name no type.
        let kind = kinds.into_iter().find(|it| !matches!(it, ConfigType::Text | ConfigType::Unset));
        attributes.r#type = kind.unwrap_or_default().name().to_owned();
        if present.content() != self.text {
            // It was the key to the old content alone.
            attributes.encrypted_data_key.clear();
        }
        attributes
    }

    pub fn check(&self, kind: &str, is_forced: bool) -> Result<()> {
        const WAY_OUT: &str = "or pass --force to publish it as it is";
        let Self { name, text } = self;
        let is_blank = text.trim_start_matches('\u{feff}').trim_start().is_empty();
        ensure!(!is_blank, "{name} is empty, and a config cannot be");
        if text.len() >= AWKWARD_BYTES {
            eprintln!("warning: {name} has 4 MiB or more, which the Rust SDK cannot read");
        }
        if is_forced {
            return Ok(());
        }
        ensure!(
            !text.contains('\0'),
            "{name} holds NUL bytes, as UTF-16 does; save it as UTF-8, {WAY_OUT}"
        );
        syntax::check(ConfigType::named(kind), text)
            .map_err(|error| anyhow!("{name} is not valid {kind}: {error}; mend it, {WAY_OUT}"))
    }
}
