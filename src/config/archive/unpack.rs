//! Reads an archive, also one that was unpacked, edited and packed again by hand.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use super::metadata::Metadata;
use super::{Bounds, Item, Layout, Refused};
use crate::model::{ConfigKey, Error, Namespace, Result, Set};

/// A file in the archive.
struct Entry {
    index: usize,
    name: String,
    path: Vec<String>,
}

struct Reader<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    bounds: Bounds,
    unpacked: u64,
}

/// Blocks. Fails only if the archive or its metadata cannot be read at all, or passes the bounds.
pub(in crate::config) fn unpack(
    file: &[u8],
    namespace: &Namespace,
    bounds: Bounds,
) -> Result<(Vec<Item>, Vec<Refused>)> {
    let zip = ZipArchive::new(Cursor::new(file)).map_err(unreadable)?;
    let mut reader = Reader { zip, bounds, unpacked: 0 };
    let entries = reader.entries()?;
    let (root, metadata) = match find_metadata(&entries) {
        Some((entry, layout)) => {
            let file = reader.read(entry)?.map_err(unreadable)?;
            (&entry.path[..entry.path.len() - 1], layout.read(&file)?)
        }
        None => (wrapping_folders(&entries), Metadata::none()),
    };

    let (mut items, mut refused, mut seen) = (Vec::new(), Vec::new(), Set::default());
    for entry in &entries {
        let item = match entry.path.strip_prefix(root) {
            Some([group, data_id]) if !entry.is_litter() || metadata.names(group, data_id) => {
                if seen.insert(format!("{group}/{data_id}")) {
                    let content = reader.read(entry)?;
                    content.and_then(|content| item(namespace, group, data_id, content, &metadata))
                } else {
                    Err("an earlier entry has the same name".to_owned())
                }
            }
            Some([_]) if entry.layout().is_some() => continue,
            _ if entry.is_litter() => continue,
            _ => Err("its path is not <group>/<dataId>".to_owned()),
        };
        match item {
            Ok(item) => items.push(item),
            Err(reason) => refused.push(Refused { name: entry.name.clone(), reason }),
        }
    }
    refused.extend(metadata.promised().filter(|path| !seen.contains(*path)).map(|path| Refused {
        name: path.clone(),
        reason: "the metadata names it, but the archive has no such file".to_owned(),
    }));
    // Packers differ in their order, and the policy to abort depends on it.
    items.sort_by(|a, b| a.key.cmp(&b.key));
    Ok((items, refused))
}

fn item(
    namespace: &Namespace,
    group: &str,
    data_id: &str,
    content: Vec<u8>,
    metadata: &Metadata,
) -> Result<Item, String> {
    if group == ".." {
        return Err("its path leads out of the archive".to_owned());
    }
    let key =
        ConfigKey::new(namespace.as_str(), group, data_id).map_err(|error| error.to_string())?;
    let (attributes, is_described) = metadata.describe(group, data_id)?;
    let content = String::from_utf8(content).map_err(|_| "it is not UTF-8 text")?;
    Ok(Item { key, content, attributes, is_described })
}

impl Reader<'_> {
    fn entries(&self) -> Result<Vec<Entry>> {
        let limit = self.bounds.entries;
        if self.zip.len() > limit {
            return Err(Error::invalid(
                "file",
                format_args!("has more than the limit of {limit} entries"),
            ));
        }
        // The reader shows only one of them, so the other could not even be reported.
        if self.zip.has_duplicate_names() {
            return Err(Error::invalid("file", "has two entries of the same name"));
        }
        let names = self.zip.file_names_raw().map(String::from_utf8_lossy).enumerate();
        let files = names.filter(|(_, name)| !name.ends_with(['/', '\\'])).map(|(index, name)| {
            // No path that can be used is this deep, and each part costs memory.
            let parts = name.splitn(32, ['/', '\\']).filter(|part| !matches!(*part, "" | "."));
            Entry { index, path: parts.map(str::to_owned).collect(), name: name.to_string() }
        });
        Ok(files.collect())
    }

    /// The inner error concerns this entry alone. Sizes are counted as they come, since a header may lie.
    fn read(&mut self, entry: &Entry) -> Result<Result<Vec<u8>, String>> {
        let (limit, mut content) = (self.bounds.bytes, Vec::new());
        let room = limit - self.unpacked;
        let read = match self.zip.by_index(entry.index) {
            Ok(file) if file.is_symlink() => Err("it is a symbolic link".to_owned()),
            Ok(file) => file
                .take(room + 1)
                .read_to_end(&mut content)
                .map_err(|error| format!("it is damaged: {error}")),
            Err(error) => Err(format!("it cannot be unpacked: {error}")),
        };
        self.unpacked += content.len() as u64;
        if self.unpacked > limit {
            return Err(Error::invalid(
                "file",
                format_args!("unpacks to more than the limit of {limit} bytes"),
            ));
        }
        Ok(read.map(|_| content))
    }
}

impl Entry {
    fn layout(&self) -> Option<Layout> {
        Layout::ALL
            .into_iter()
            .find(|layout| self.path.last().is_some_and(|name| name == layout.file_name()))
    }

    /// What file managers leave in folders.
    fn is_litter(&self) -> bool {
        self.path.iter().any(|part| part == "__MACOSX")
            || self.path.last().is_some_and(|name| {
                name.starts_with("._")
                    || matches!(&**name, ".DS_Store" | "Thumbs.db" | "desktop.ini")
            })
    }
}

/// The one nearest to the top.
fn find_metadata(entries: &[Entry]) -> Option<(&Entry, Layout)> {
    let files = entries.iter().filter(|entry| !entry.is_litter());
    files
        .filter_map(|entry| Some((entry, entry.layout()?)))
        .min_by_key(|(entry, layout)| (entry.path.len(), *layout))
}

/// The folders that hold everything, as long as most files lie too deep to be `<group>/<dataId>`.
fn wrapping_folders(entries: &[Entry]) -> &[String] {
    let paths: Vec<_> =
        entries.iter().filter(|entry| !entry.is_litter()).map(|entry| &entry.path).collect();
    let Some(first) = paths.first() else { return &[] };
    let wraps = |depth: &usize| {
        paths.iter().all(|path| path.len() > depth + 1 && path[*depth] == first[*depth])
            && paths.iter().filter(|path| path.len() > depth + 2).count() * 2 > paths.len()
    };
    &first[..(0..).take_while(wraps).count()]
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid("file", format_args!("is not a readable ZIP archive: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_bounds_hold_to_the_entry_and_the_byte() {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for name in ["G/a", "G/b"] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&[b'x'; 5000]).unwrap();
        }
        let file = zip.finish().unwrap().into_inner();
        let count = |entries, bytes| {
            let unpacked = unpack(&file, &Namespace::DEFAULT, Bounds { entries, bytes });
            unpacked.map(|(items, _)| items.len()).map_err(|error| error.to_string())
        };
        assert_eq!(count(2, 10_000), Ok(2));
        assert_eq!(count(1, 10_000).unwrap_err(), "'file' has more than the limit of 1 entries");
        assert_eq!(
            count(2, 9_999).unwrap_err(),
            "'file' unpacks to more than the limit of 9999 bytes"
        );
    }
}
