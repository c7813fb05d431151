//! Nacos's ZIP archives: one file `<group>/<dataId>` for each config, and a metadata file with their attributes.

mod metadata;
mod unpack;

use std::io::{Cursor, Write};

use zip::CompressionMethod::{Deflated, Stored};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub use metadata::Layout;
pub(super) use unpack::unpack;

use super::Found;
use crate::model::{Attributes, ConfigKey, Error, Result};

/// What one archive may hold, in either direction.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub entries: usize,
    pub bytes: u64,
}

pub(super) const BOUNDS: Bounds = Bounds { entries: 200_000, bytes: 256 << 20 };

/// Starting a compressor costs more than all the rest of exporting a smaller entry, and saves few bytes.
const SMALLEST_COMPRESSED: usize = 256;

/// The field that an error about the metadata file names.
pub const METADATA: &str = "metadata";

/// A config on its way into a namespace.
pub(super) struct Item {
    pub key: ConfigKey,
    pub content: String,
    pub attributes: Attributes,
    /// If not, the source knew no more than the app, and a config that is overwritten keeps its other attributes.
    pub is_described: bool,
}

/// An entry that cannot become a config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    pub name: String,
    pub reason: String,
}

pub(super) fn pack(
    layout: Layout,
    configs: impl Iterator<Item = Result<(Found, String)>>,
) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, text: &str| {
        let method = if text.len() < SMALLEST_COMPRESSED { Stored } else { Deflated };
        zip.start_file(name, SimpleFileOptions::default().compression_method(method))
            .map_err(Error::internal)?;
        zip.write_all(text.as_bytes()).map_err(Error::internal)
    };
    let mut packed = Vec::new();
    for config in configs {
        let (found, text) = config?;
        let [_, group, data_id] = found.key.parts();
        // Unpacking such an entry would write outside the folder.
        if [group, data_id].iter().any(|name| matches!(*name, "." | "..")) {
            let reason = format_args!("include {}, whose name cannot be a path", found.key);
            return Err(Error::invalid("configs", reason));
        }
        add(&format!("{group}/{data_id}"), &text)?;
        packed.push(found);
    }
    add(layout.file_name(), &layout.write(&packed)?)?;
    Ok(zip.finish().map_err(Error::internal)?.into_inner())
}
