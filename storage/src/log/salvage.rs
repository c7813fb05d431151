//! Reads what can be read of a damaged log. It writes nothing.

use std::{path::Path, sync::Arc};

use super::{
    Log,
    catalog::{Catalog, Place, Segment},
    format::{EXTENSION, Header, Item},
    scan::is_marker,
};
use crate::{
    Error,
    disk::{self, Disk},
    error::At,
    record,
};

/// The unbroken run of entries that reaches the index `from`, and the end of all the entries seen.
pub fn salvage(disk: &dyn Disk, dir: &Path, from: u64) -> Result<(Log, u64), Error> {
    let (mut catalog, mut base, mut seen_end) = (Catalog::default(), 0, 0);
    for path in disk::files(disk, dir, EXTENSION)? {
        let file = disk.open(&path, false).at(&path)?;
        let mut bytes = vec![0; file.size().at(&path)? as usize];
        file.read(0, &mut bytes).at(&path)?;
        let salt =
            record::parse(&bytes).ok().as_ref().and_then(Header::decode).map(|header| header.salt);
        let mut next = Some(0);
        while let Some(offset) = next {
            let Ok(record) = record::parse(&bytes[offset..]) else {
                next = (offset + 1..bytes.len()).find(|&at| is_marker(&bytes, at, salt));
                continue;
            };
            let size = record::HEADER + record.payload.len();
            match Item::decode(&record) {
                Some(Item::Entry { index, .. }) if index < u64::MAX => {
                    // Entries before `from` are not needed, and one that comes again replaces its
                    // elder.
                    catalog.truncate(if index <= from { 0 } else { index });
                    if index == from
                        || (index > from
                            && index == catalog.facts.held.end
                            && !catalog.places.is_empty())
                    {
                        catalog.push(
                            index,
                            Place { address: base + offset as u64, size: size as u32 },
                        );
                    }
                    seen_end = index + 1;
                }
                Some(Item::Truncate { from }) => {
                    catalog.truncate(from);
                    seen_end = seen_end.min(from);
                }
                _ => {}
            }
            next = Some(offset + size);
        }
        catalog.segments.push_back(Arc::new(Segment { path, file, base, header_size: 0 }));
        base += bytes.len() as u64;
    }
    Ok((Log::stopped(catalog), seen_end))
}
