//! Finds rot in a running store, before a restart would have to rely on the rotten part.

use std::io::{self, Read};

use crate::{
    Damage, Error, SnapshotFile, Store, archive,
    disk::{Cursor, File},
    error::At,
};

type Pace<'a> = &'a mut dyn FnMut(u64) -> Result<(), Error>;

impl Store {
    /// Reads everything from the device again and checks it, and returns the damage found. That
    /// damage makes the store want a rebuild or a snapshot, and those mend it. `pace` hears of the
    /// bytes read: it may sleep, and it returns false to give up. Blocks.
    pub fn scrub(&self, mut pace: impl FnMut(u64) -> bool) -> Result<Vec<Damage>, Error> {
        let pace: Pace = &mut |bytes| if pace(bytes) { Ok(()) } else { Err(Error::Closed) };
        let mut found = Vec::new();
        match self.scrub_sled(pace) {
            Err(Error::BadTables(damage)) => found.push(damage),
            result => result?,
        }
        let files = self.0.kept.lock().files.clone();
        for file in files {
            found.extend(self.scrub_snapshot(&file, pace)?);
        }
        found.extend(self.scrub_log(pace)?);
        Ok(found)
    }

    /// Takes the current pages afresh at every step, so that a slow scrub keeps no replaced page
    /// alive.
    fn scrub_sled(&self, pace: Pace) -> Result<(), Error> {
        let Some(base) = self.tables().base() else { return Ok(()) };
        base.db.file()?.drop_cache().at(&base.db.home.path)?;
        base.db.get(base.directory)?;
        drop(base);
        for number in 0.. {
            let Some(base) = self.tables().base().filter(|base| number < base.pages.len()) else {
                break;
            };
            let bytes = base.db.get(base.pages[number].extent)?.len();
            drop(base);
            pace(bytes as u64)?;
        }
        Ok(())
    }

    fn scrub_snapshot(&self, file: &SnapshotFile, pace: Pace) -> Result<Option<Damage>, Error> {
        let checked = Cursor::open(&*self.0.options.disk, &file.path).and_then(|cursor| {
            cursor.file.drop_cache().at(&file.path)?;
            archive::Reader::new(Paced { input: cursor, pace: &mut *pace }, &file.path)?.verify()
        });
        // An error may only mean that the scrub was told to stop.
        pace(0)?;
        let damage = match checked {
            Ok(_) => return Ok(None),
            Err(Error::BadArchive(damage)) => damage,
            Err(Error::Io { cause, .. }) if is_rot(&cause) => Damage::of(&file.path, cause),
            Err(error) => return Err(error),
        };
        let mut snapshots = self.0.snapshots.lock();
        if !snapshots.files.iter().any(|kept| kept.path == file.path) {
            return Ok(None);
        }
        snapshots.note_damaged(&file.path, Error::BadArchive(damage.clone()));
        self.0.kept.lock().one_short = true;
        snapshots.set_aside()?;
        self.prune(&mut snapshots)?;
        Ok(Some(damage))
    }

    /// A rotten record cannot be rewritten, but a snapshot can cover it, and then its segment can
    /// go.
    fn scrub_log(&self, pace: Pace) -> Result<Option<Damage>, Error> {
        let Some(damage) = self.log().scrub(&*self.0.options.disk, pace)? else { return Ok(None) };
        self.log().wait(|log, done| log.roll(done)).at(&damage.path)?;
        let end = self.log().held().end;
        self.0.kept.lock().rotten_before = end;
        self.prune(&mut self.0.snapshots.lock())?;
        Ok(Some(damage))
    }
}

fn is_rot(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
        || rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::IO)
}

struct Paced<'a> {
    input: Cursor,
    pace: Pace<'a>,
}

impl Read for Paced<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        (self.pace)(count as u64)?;
        Ok(count)
    }
}
