//! The `snapshots` folder, and the rule for what stays in it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Error, Log, Options, Position, archive,
    disk::{self, Cursor, Disk, Draft},
    error::At,
    folder,
};

const EXTENSION: &str = "snapshot";

#[derive(Clone, Debug)]
pub struct SnapshotFile {
    pub path: PathBuf,
    pub position: Option<Position>,
    pub bytes: u64,
}

impl SnapshotFile {
    pub(crate) fn next_index(&self) -> u64 {
        Position::next_index(self.position.as_ref())
    }

    pub(crate) fn read(&self, disk: &dyn Disk) -> Result<archive::Reader<Cursor>, Error> {
        read(disk, &self.path)
    }
}

pub(crate) fn read(disk: &dyn Disk, path: &Path) -> Result<archive::Reader<Cursor>, Error> {
    archive::Reader::new(Cursor::open(disk, path)?, path)
}

pub(crate) struct Snapshots {
    disk: Arc<dyn Disk>,
    pub dir: PathBuf,
    /// Oldest first.
    pub files: Vec<SnapshotFile>,
    /// Found to be damaged, and not yet set aside.
    pub damaged: Vec<(PathBuf, Error)>,
}

impl Snapshots {
    /// Reads only the start of each file, and writes nothing.
    pub fn list(options: &Options) -> Result<Self, Error> {
        let (disk, dir) = (options.disk.clone(), options.dir.join(folder::SNAPSHOTS));
        let (mut files, mut damaged) = (Vec::new(), Vec::new());
        for path in disk::files(&*disk, &dir, EXTENSION)? {
            let cursor = Cursor::open(&*disk, &path)?;
            let bytes = cursor.size;
            match archive::Reader::new(cursor, &path) {
                Ok(reader) => files.push(SnapshotFile { position: reader.position(), path, bytes }),
                Err(error @ Error::BadArchive(_)) => damaged.push((path, error)),
                Err(error) => return Err(error),
            }
        }
        files.sort_by_key(SnapshotFile::next_index);
        Ok(Self { disk, dir, files, damaged })
    }

    /// The first index that the newest snapshot does not include.
    pub fn next_index(&self) -> u64 {
        self.files.last().map_or(0, SnapshotFile::next_index)
    }

    /// A copy with some of the files, to choose from.
    pub fn selection(&self, wanted: impl Fn(&SnapshotFile) -> bool) -> Self {
        let files = self.files.iter().filter(|file| wanted(file)).cloned().collect();
        Self { disk: self.disk.clone(), dir: self.dir.clone(), files, damaged: Vec::new() }
    }

    /// Makes a verified draft the newest snapshot.
    pub fn publish(
        &mut self,
        draft: Draft,
        position: Option<Position>,
    ) -> Result<SnapshotFile, Error> {
        let name =
            position.as_ref().map_or("empty".into(), |position| format!("{:020}", position.index));
        let file = SnapshotFile {
            path: self.dir.join(format!("{name}.{EXTENSION}")),
            position,
            bytes: draft.size,
        };
        draft.publish(&file.path)?;
        self.files.retain(|other| other.path != file.path);
        while let Some(later) = self.files.pop_if(|other| other.next_index() > file.next_index()) {
            self.disk.remove(&later.path).at(&later.path)?;
        }
        self.files.push(file.clone());
        Ok(file)
    }

    pub fn note_damaged(&mut self, path: &Path, error: Error) {
        self.files.retain(|file| file.path != path);
        self.damaged.push((path.into(), error));
    }

    /// Moves damaged files out of the way, keeping the last as evidence.
    pub fn set_aside(&mut self) -> Result<(), Error> {
        let aside = self.dir.join("damaged");
        self.damaged.drain(..).try_for_each(|(path, error)| {
            tracing::warn!(%error, kept = %aside.display(), "set a damaged snapshot aside");
            disk::unless_gone(self.disk.rename(&path, &aside)).at(&path)
        })
    }

    /// Deletes the snapshots that retention no longer needs, and returns the index up to which the
    /// log can go too. No state before the index `floor` is worth going back to, or can be replayed
    /// from.
    pub fn prune(
        &mut self,
        options: &Options,
        log: &Log,
        floor: u64,
    ) -> Result<Option<u64>, Error> {
        let now = self
            .files
            .last()
            .and_then(|file| file.position.as_ref())
            .map_or(0, |position| position.time_ms);
        let horizon = now.saturating_sub(options.rewind_window.as_millis() as u64);
        // Whether the oldest starting point is needed, given the snapshots after it and the log
        // that it needs.
        let needed = |later: &[SnapshotFile], own_bytes: u64, next_index: u64| match later {
            [] => true,
            _ if next_index < floor => false,
            [_] => true,
            [next, ..] => {
                let extra: u64 = later[..later.len() - 2].iter().map(|file| file.bytes).sum();
                next.position.as_ref().is_some_and(|position| position.time_ms > horizon)
                    && own_bytes + extra + log.bytes_from(next_index) <= options.rewind_bytes
            }
        };
        // While the log is whole, the empty state is a starting point too.
        if needed(&self.files, 0, 0) {
            return Ok(None);
        }
        while let [oldest, later @ ..] = &self.files[..]
            && !needed(later, oldest.bytes, oldest.next_index())
        {
            disk::unless_gone(self.disk.remove(&oldest.path)).at(&oldest.path)?;
            self.files.remove(0);
        }
        Ok(self
            .files
            .first()
            .and_then(|file| file.position.as_ref())
            .map(|position| position.index))
    }
}
