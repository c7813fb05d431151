//! A disk in memory that can lose power, fill up or fail a sync.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use fastrand::Rng;
use nacre_storage::disk::{Disk, File};
use parking_lot::{Mutex, MutexGuard};

/// A sector is written whole or not at all. Small, so that small records tear too.
const SECTOR: usize = 64;

/// Removes one name, adds one, or does both at once.
type NameChange = (Option<PathBuf>, Option<(PathBuf, usize)>);

#[derive(Clone, Default)]
pub struct SimDisk(Arc<Mutex<Device>>);

#[derive(Default)]
pub struct Device {
    files: Vec<Contents>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// Since their folder was synced.
    name_changes: Vec<NameChange>,
    /// The power fails at this many changes from now.
    pub changes_left: Option<u32>,
    /// What `free_bytes` reports. Files cannot grow while it is zero.
    pub free: Option<u64>,
    pub fail_next_sync: bool,
    pub syncs: u32,
    pub refused_writes: u32,
}

#[derive(Clone, Default)]
struct Contents {
    now: Vec<u8>,
    synced: Vec<u8>,
}

impl SimDisk {
    pub fn device(&self) -> MutexGuard<'_, Device> {
        self.0.lock()
    }

    /// Cuts the power, if it is still on, and returns the disk as it is found afterwards: any mix
    /// of the sectors, sizes and names that were not synced.
    pub fn cut(&self, rng: &mut Rng) -> Self {
        let mut device = self.device();
        device.changes_left = Some(0);
        let chance = rng.choice([0.0, 0.5, 0.9, 1.0]).unwrap();
        let mut names = device.synced_names.clone();
        for (removed, added) in device.name_changes.iter().filter(|_| rng.f32() < chance) {
            removed.iter().for_each(|name| _ = names.remove(name));
            names.extend(added.clone());
        }
        let mut files = Vec::new();
        for number in names.values_mut() {
            let bytes = device.files[*number].torn(rng, chance);
            *number = files.len();
            files.push(Contents { now: bytes.clone(), synced: bytes });
        }
        Self(Arc::new(Mutex::new(Device {
            files,
            synced_names: names.clone(),
            names,
            ..Device::default()
        })))
    }

    fn change(&self) -> io::Result<MutexGuard<'_, Device>> {
        let mut device = self.device();
        if let Some(left) = &mut device.changes_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the power is off"))?;
        }
        Ok(device)
    }
}

impl Contents {
    fn torn(&self, rng: &mut Rng, chance: f32) -> Vec<u8> {
        let mut bytes = self.synced.clone();
        if self.now != self.synced {
            bytes.resize(
                if rng.bool() { self.now.len() } else { rng.usize(bytes.len()..=self.now.len()) },
                0,
            );
            for (old, new) in
                bytes.chunks_mut(SECTOR).zip(self.now.chunks(SECTOR)).filter(|_| rng.f32() < chance)
            {
                old.copy_from_slice(&new[..old.len()]);
            }
        }
        bytes
    }
}

impl Device {
    fn unlink(&mut self, path: &Path) -> io::Result<usize> {
        self.names.remove(path).ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Disk for SimDisk {
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.device().names.keys().filter(|path| path.parent() == Some(dir)).cloned().collect())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let device = &mut *self.change()?;
        let inside = |path: &PathBuf| path.parent() == Some(dir);
        device.synced_names.retain(|path, _| !inside(path));
        device
            .synced_names
            .extend(device.names.clone().into_iter().filter(|(path, _)| inside(path)));
        device.name_changes.retain(|(removed, added)| {
            !removed.iter().chain(added.iter().map(|(path, _)| path)).any(inside)
        });
        Ok(())
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut device = self.change()?;
        let number = device.files.len();
        device.files.push(Contents::default());
        device.names.insert(path.into(), number);
        device.name_changes.push((None, Some((path.into(), number))));
        Ok(Arc::new(SimFile(self.clone(), number)))
    }

    fn open(&self, path: &Path, _: bool) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(SimFile(
            self.clone(),
            *self.device().names.get(path).ok_or(io::ErrorKind::NotFound)?,
        )))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut device = self.change()?;
        let number = device.unlink(from)?;
        device.names.insert(to.into(), number);
        device.name_changes.push((Some(from.into()), Some((to.into(), number))));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut device = self.change()?;
        device.unlink(path)?;
        device.name_changes.push((Some(path.into()), None));
        Ok(())
    }

    fn free_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(self.device().free.unwrap_or(u64::MAX))
    }
}

struct SimFile(SimDisk, usize);

impl File for SimFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.device().files[self.1].now.len() as u64)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (device, offset) = (self.0.device(), offset as usize);
        let bytes = device.files[self.1].now.get(offset..offset + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (device, range) =
            (&mut *self.0.change()?, offset as usize..offset as usize + bytes.len());
        let now = &mut device.files[self.1].now;
        if range.end > now.len() {
            if device.free == Some(0) {
                device.refused_writes += 1;
                return Err(io::ErrorKind::StorageFull.into());
            }
            now.extend_from_slice(&vec![0; range.end - now.len()]);
        }
        now[range].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut device = self.0.change()?;
        device.syncs += 1;
        if std::mem::take(&mut device.fail_next_sync) {
            return Err(io::Error::other("the sync failed"));
        }
        let Contents { now, synced } = &mut device.files[self.1];
        synced.clone_from(now);
        Ok(())
    }
}
