//! The state as of one checkpoint: pages in sled, and the directory that finds them.
//!
//! A page is a block of neighbouring rows, because a sled operation costs as much as a whole
//! request. Pages are never changed, only replaced, so a reader's cut stays whole while checkpoints
//! go on. The root holds the directory's checksum, and the directory holds every page's.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Position,
    db::{Db, Extent},
};
use crate::{
    Error,
    block::{Block, Outline},
    codec,
    record::{self, Flaw},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub outline: Outline,
    pub extent: Extent,
}

#[derive(Serialize, Deserialize)]
struct Root {
    position: Option<Position>,
    directory: Extent,
}

pub struct Base {
    pub db: Arc<Db>,
    pub position: Option<Position>,
    /// In key order.
    pub pages: Vec<Page>,
    pub directory: Extent,
    pub packed_bytes: u64,
    pub unpacked_bytes: u64,
}

impl Base {
    /// Makes these pages the state that sled holds.
    pub fn commit(
        db: Arc<Db>,
        position: Option<Position>,
        pages: Vec<Page>,
    ) -> Result<Self, Error> {
        let root = Root { position, directory: db.put(&codec::encode(&pages)?)? };
        let mut bytes = Vec::new();
        record::put(&mut bytes, 0, &[&codec::encode(&root)?]);
        db.set_root(&bytes)?;
        Ok(Self::new(db, root, pages))
    }

    /// Opens sled and checks every page.
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let db = Db::open(path, true)?;
        let root = db.root()?;
        let root: Root = match record::parse(&root) {
            Ok(record) => codec::decode(record.payload).map_err(|error| db.damaged(error))?,
            Err(Flaw::Format(found)) => {
                return Err(Error::NewerFormat { path: db.home.path.clone(), found });
            }
            Err(flaw) => return Err(db.damaged(flaw)),
        };
        let pages = codec::decode(&db.get(root.directory)?).map_err(|error| db.damaged(error))?;
        let base = Self::new(Arc::new(db), root, pages);
        let extents = base.extents();
        extents.iter().try_for_each(|&extent| base.db.get(extent).map(drop))?;
        base.db.retain(&extents.iter().flat_map(Extent::ids).collect::<Vec<_>>())?;
        Ok(base)
    }

    fn new(db: Arc<Db>, root: Root, pages: Vec<Page>) -> Self {
        Self {
            db,
            position: root.position,
            directory: root.directory,
            packed_bytes: pages.iter().map(|page| u64::from(page.extent.size)).sum(),
            unpacked_bytes: pages.iter().map(|page| u64::from(page.outline.unpacked)).sum(),
            pages,
        }
    }

    /// All that is in use, in sled's order.
    pub fn extents(&self) -> Vec<Extent> {
        let mut extents: Vec<_> =
            self.pages.iter().map(|page| page.extent).chain([self.directory]).collect();
        extents.sort_unstable_by_key(|extent| extent.id);
        extents
    }

    /// The number of the page in which a key would be.
    pub fn locate(&self, key: &[u8]) -> Option<usize> {
        self.pages.partition_point(|page| *page.outline.first_key <= *key).checked_sub(1)
    }

    pub fn unpack(&self, page: &Page) -> Result<Block, Error> {
        Block::unpack(&self.db.get(page.extent)?).map_err(|what| self.db.damaged(what))
    }
}

impl Page {
    /// False for a key that this page is known not to hold, which spares unpacking one huge row for
    /// its neighbour.
    pub fn may_hold(&self, key: &[u8]) -> bool {
        if self.outline.rows == 1 {
            *self.outline.first_key == *key
        } else {
            *self.outline.first_key <= *key
        }
    }
}
