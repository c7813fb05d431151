//! One consistent cut: a checkpoint, with the changes since then laid over it.

use std::{collections::BTreeMap, io::Write, ops::Bound, path::Path, sync::Arc};

use bytes::Bytes;

use super::{
    Position,
    base::{Base, Page},
};
use crate::{
    Error, archive,
    block::{self, Block, Builder, Outline, Row},
};

/// Changes that sled does not have yet. `None` is a deletion.
#[derive(Default)]
pub struct Layer {
    pub rows: BTreeMap<Vec<u8>, Option<Bytes>>,
    pub bytes: usize,
}

pub(super) type Change<'a> = (&'a [u8], Option<&'a [u8]>);

/// The tables at one position, whatever is committed afterwards.
#[derive(Clone, Default)]
pub struct Frozen {
    /// `None` before the first checkpoint.
    pub(super) base: Option<Arc<Base>>,
    /// Oldest first.
    pub(super) layers: Vec<Arc<Layer>>,
    pub(super) position: Option<Position>,
}

/// A step in laying out a cut as pages.
pub(super) enum Step<'a> {
    Keep(&'a Base, &'a Page),
    Drop(&'a Page),
    Add(Outline, Vec<u8>),
}

impl Frozen {
    pub(crate) fn of(base: Base) -> Self {
        Self { position: base.position.clone(), base: Some(Arc::new(base)), layers: Vec::new() }
    }

    pub fn position(&self) -> Option<Position> {
        self.position.clone()
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        match self.changed(key) {
            Some(value) => Ok(value),
            None => stored(self.base.as_deref(), key),
        }
    }

    /// Visits the rows whose keys start with `prefix`, in key order.
    pub fn scan<E: From<Error>>(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let changes = self.changes(prefix);
        let mut changes = &changes[..];
        if let Some(base) = &self.base {
            let pages = &base.pages[base.locate(prefix).unwrap_or(0)..];
            for (number, page) in pages.iter().enumerate() {
                let first_key = &page.outline.first_key;
                if first_key.starts_with(prefix) || page.may_hold(prefix) {
                    let block = base.unpack(page)?;
                    let rows = block.rows().filter(|(key, _)| key.starts_with(prefix));
                    merge(
                        rows,
                        take_before(&mut changes, pages.get(number + 1)),
                        |(key, value)| visit(key, value),
                    )?;
                } else if **first_key > *prefix {
                    break;
                }
            }
        }
        merge(std::iter::empty(), changes, |(key, value)| visit(key, value))
    }

    /// Writes the cut as an archive. `name` is what errors call the output.
    pub fn write_archive(&self, out: impl Write, name: &Path) -> Result<archive::Summary, Error> {
        let mut writer = archive::Writer::new(out, name, self.position())?;
        self.lay_out(|step| match step {
            Step::Keep(base, page) => writer.block(&base.db.get(page.extent)?, page.outline.rows),
            Step::Add(outline, packed) => writer.block(&packed, outline.rows),
            Step::Drop(_) => Ok(()),
        })?;
        writer.finish()
    }

    /// About the size of its archive.
    pub fn packed_bytes(&self) -> u64 {
        self.base.as_ref().map_or(0, |base| base.packed_bytes) + self.layer_bytes() as u64
    }

    pub(super) fn layer_bytes(&self) -> usize {
        self.layers.iter().map(|layer| layer.bytes).sum()
    }

    pub(super) fn changed(&self, key: &[u8]) -> Option<Option<Bytes>> {
        self.layers.iter().rev().find_map(|layer| layer.rows.get(key)).cloned()
    }

    /// Goes through the cut in key order, repacking only the pages that have changed or that can
    /// join a small one.
    pub(super) fn lay_out(&self, step: impl FnMut(Step) -> Result<(), Error>) -> Result<(), Error> {
        let changes = self.changes(&[]);
        let mut changes = &changes[..];
        let mut packer = Packer { builder: Builder::default(), step };
        if let Some(base) = &self.base {
            for (number, page) in base.pages.iter().enumerate() {
                merge(std::iter::empty(), take_before(&mut changes, Some(page)), |row| {
                    packer.push(row)
                })?;
                let own = take_before(&mut changes, base.pages.get(number + 1));
                let size = page.outline.unpacked as usize;
                let touched = own
                    .first()
                    .is_some_and(|(key, _)| page.may_hold(key) || size < block::TARGET / 2);
                if touched || (!packer.builder.is_empty() && packer.builder.fits(size)) {
                    (packer.step)(Step::Drop(page))?;
                    merge(base.unpack(page)?.rows(), own, |row| packer.push(row))?;
                } else {
                    packer.flush()?;
                    (packer.step)(Step::Keep(base, page))?;
                    merge(std::iter::empty(), own, |row| packer.push(row))?;
                }
            }
        }
        merge(std::iter::empty(), changes, |row| packer.push(row))?;
        packer.flush()
    }

    /// The latest change of each key with a prefix, in key order.
    pub(super) fn changes(&self, prefix: &[u8]) -> Vec<Change<'_>> {
        let newest_first = self.layers.iter().rev().flat_map(|layer| {
            let rows = layer.rows.range::<[u8], _>((Bound::Included(prefix), Bound::Unbounded));
            rows.take_while(|(key, _)| key.starts_with(prefix))
                .map(|(key, value)| (&key[..], value.as_deref()))
        });
        let mut changes: Vec<_> = newest_first.collect();
        if self.layers.len() > 1 {
            changes.sort_by_key(|(key, _)| *key);
            changes.dedup_by_key(|(key, _)| *key);
        }
        changes
    }
}

pub(super) fn stored(base: Option<&Base>, key: &[u8]) -> Result<Option<Bytes>, Error> {
    let page = base.and_then(|base| Some((base, &base.pages[base.locate(key)?])));
    let Some((base, page)) = page.filter(|(_, page)| page.may_hold(key)) else { return Ok(None) };
    let block: Block = base.unpack(page)?;
    Ok(block.rows().find(|row| row.0 == key).map(|(_, value)| Bytes::copy_from_slice(value)))
}

struct Packer<F> {
    builder: Builder,
    step: F,
}

impl<F: FnMut(Step) -> Result<(), Error>> Packer<F> {
    fn push(&mut self, row: Row) -> Result<(), Error> {
        if !self.builder.fits_row(row) {
            self.flush()?;
        }
        self.builder.push(row);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.builder
            .finish()
            .map_or(Ok(()), |(outline, packed)| (self.step)(Step::Add(outline, packed)))
    }
}

/// Splits off the changes that come before a page; all of them if there is no page.
fn take_before<'a, 'b>(changes: &mut &'a [Change<'b>], page: Option<&Page>) -> &'a [Change<'b>] {
    let count = changes
        .iter()
        .take_while(|(key, _)| page.is_none_or(|page| **key < *page.outline.first_key))
        .count();
    changes.split_off(..count).unwrap_or_default()
}

/// Visits rows with changes applied. Both are in key order.
pub(super) fn merge<'a, E>(
    rows: impl Iterator<Item = Row<'a>>,
    changes: &[Change],
    mut visit: impl FnMut(Row) -> Result<(), E>,
) -> Result<(), E> {
    let mut rows = rows.peekable();
    for &(key, value) in changes {
        while let Some(row) = rows.next_if(|row| row.0 < key) {
            visit(row)?;
        }
        rows.next_if(|row| row.0 == key);
        value.map_or(Ok(()), |value| visit((key, value)))?;
    }
    rows.try_for_each(visit)
}
