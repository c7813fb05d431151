//! Making a new data folder from an archive.

use std::{fs, io::Read, path::Path};

use crate::{
    Error, Options, Position, Store,
    archive::{self, Summary},
    disk::{Disk, RealDisk},
    error::At,
    folder::{self, Lock},
    recovery,
};

impl Store {
    /// Fills a new or empty folder with an archive's rows, under a new node id. `found` starts the
    /// new history: it may write to the log, and gives the position of the restored state. A
    /// failure leaves the folder empty, and a crash leaves one that only another restore accepts.
    pub fn restore<E: From<Error>>(
        options: Options,
        archive: archive::Reader<impl Read>,
        found: impl FnOnce(&Store) -> Result<Position, E>,
    ) -> Result<Summary, E> {
        let dir = options.dir.clone();
        RealDisk.create_dir(&dir).at(&dir)?;
        let (lock, marker) = (Lock::take(&dir)?, dir.join(folder::RESTORING));
        // The root of a new file system has a lost+found.
        if !marker.exists()
            && !RealDisk.list(&dir).at(&dir)?.iter().all(|path| path.ends_with("lost+found"))
        {
            return Err(Error::Occupied(dir).into());
        }
        fs::File::create(&marker).and_then(|_| RealDisk.sync_dir(&dir)).at(&marker)?;
        clear(&dir)?;
        let restored = fill(options, lock, archive, found);
        let _lock = Lock::take(&dir)?;
        if restored.is_err() {
            clear(&dir)?;
        }
        fs::remove_file(&marker).and_then(|()| RealDisk.sync_dir(&dir)).at(&marker)?;
        restored
    }
}

fn fill<E: From<Error>>(
    options: Options,
    lock: Lock,
    archive: archive::Reader<impl Read>,
    found: impl FnOnce(&Store) -> Result<Position, E>,
) -> Result<Summary, E> {
    let parts = recovery::open_locked(&options, lock)?;
    let store = Store::assemble(options, parts)?;
    let position = found(&store)?;
    let mut read = Summary { position: None, rows: 0, bytes: 0 };
    store.install(|draft, path| {
        let mut writer = archive::Writer::new(draft, path, Some(position))?;
        read = archive.blocks(|block, packed| writer.block(packed, block.rows().count() as u32))?;
        writer.finish().map(drop)
    })?;
    store.close()?;
    Ok(read)
}

fn clear(dir: &Path) -> Result<(), Error> {
    [folder::SLED, folder::SNAPSHOTS, folder::LOG]
        .iter()
        .try_for_each(|name| folder::remove_tree(&dir.join(name)))?;
    RealDisk.sync_dir(dir).at(dir)
}
