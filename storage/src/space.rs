//! Free space. Writes stop while there is still room to checkpoint and to take a snapshot.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{Error, Options, disk::Disk, error::At};

const READING_LASTS: Duration = Duration::from_millis(50);

/// What sled may write for each byte that it is given.
pub const SLED_OVERHEAD: u64 = 4;

pub struct Space {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    reading: Mutex<Option<(Instant, u64)>>,
}

impl Space {
    pub fn new(options: &Options) -> Self {
        Self { disk: options.disk.clone(), dir: options.dir.clone(), reading: Mutex::new(None) }
    }

    /// As of a moment ago.
    pub fn free(&self) -> Result<u64, Error> {
        let mut reading = self.reading.lock();
        Ok(match *reading {
            Some((taken, free)) if taken.elapsed() < READING_LASTS => free,
            _ => reading.insert((Instant::now(), self.disk.free_bytes(&self.dir).at(&self.dir)?)).1,
        })
    }

    pub fn require(&self, reserve: u64) -> Result<(), Error> {
        let free = self.free()?;
        if free < reserve {
            return Err(Error::NoSpace { dir: self.dir.clone(), free, reserve });
        }
        Ok(())
    }
}
