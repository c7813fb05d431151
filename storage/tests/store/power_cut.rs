//! The power fails at a random write or sync, in recovery too. Nothing acknowledged may be lost,
//! and no cut may look like damage.

use std::{io, path::Path, sync::Arc};

use bytes::Bytes;
use fastrand::Rng;
use nacre_storage::{Entry, Options, Store};

use crate::{sim_disk::SimDisk, support::*};

const CUTS_FOR_EACH_SEED: usize = 6;

/// What was asked of the store, and how much of it was acknowledged.
#[derive(Default)]
struct Promises {
    node_id: Option<u64>,
    entries: Vec<Entry>,
    acknowledged: usize,
    /// Entries that have been applied, and so are never truncated.
    committed: usize,
    /// The last acknowledged vote, and any later one.
    votes: Vec<Option<Bytes>>,
}

impl Promises {
    /// Works until the power fails or the steps run out.
    fn work(&mut self, store: &Store, rng: &mut Rng) -> io::Result<()> {
        let log = store.log();
        for _ in 0..25 {
            match rng.u8(..20) {
                0..12 => {
                    let mut append = |done| {
                        let first = self.entries.len();
                        self.entries.extend(
                            (first..first + rng.usize(1..3)).map(|at| random_entry(rng, at as u64)),
                        );
                        log.append(self.entries[first..].to_vec(), done);
                    };
                    append(Box::new(drop));
                    wait(append)?;
                    self.acknowledged = self.entries.len();
                    self.committed = rng.usize(self.committed..=self.acknowledged);
                    self.committed
                        .checked_sub(1)
                        .inspect(|&last| log.save_committed(mark(last as u64)));
                    replay(store, self.committed as u64)?;
                }
                12 | 13 => {
                    let vote = Bytes::from(rng.u64(..).to_string());
                    self.votes.push(Some(vote.clone()));
                    wait(|done| log.save_vote(vote.clone(), done))?;
                    self.votes = vec![Some(vote)];
                }
                14 | 15 => {
                    self.acknowledged = rng.usize(self.committed..=self.acknowledged);
                    wait(|done| log.truncate_from(self.acknowledged as u64, done))?;
                    self.entries.truncate(self.acknowledged);
                }
                16 | 17 => snapshot_and_purge(store)?,
                18 => drop(store.tables().checkpoint()?),
                _ => return Ok(store.close()?),
            }
        }
        Ok(())
    }

    fn check(&mut self, store: &Store) {
        let log = store.log();
        assert_eq!(*self.node_id.get_or_insert(log.node_id()), log.node_id());
        assert!(self.votes.contains(&log.vote()), "an acknowledged vote is lost");
        self.votes = vec![log.vote()];
        let floor = log.purged().map_or(0, |mark| mark.index as usize + 1);
        let held = log.read(0..u64::MAX, usize::MAX).unwrap();
        assert!(floor + held.len() >= self.acknowledged, "an acknowledged entry is lost");
        assert!(self.entries[floor..].starts_with(&held), "the log holds what it was not given");
        assert!(log.committed().is_none_or(|mark| (mark.index as usize) < self.committed));
        self.acknowledged = floor + held.len();
        self.entries.truncate(self.acknowledged);
        replay(store, self.committed as u64).unwrap();
        assert!(
            rows(store.tables()) == expected(&self.entries[..self.committed]),
            "the state is wrong"
        );
    }
}

/// sled is not on the simulated disk. A real cut leaves it whole, broken or gone.
fn shake_sled(dir: &Path, rng: &mut Rng) {
    let files = files_under(&dir.join("sled"));
    match (rng.u8(..3), rng.choice(&files)) {
        (0, Some(file)) => {
            let bytes = std::fs::read(file).unwrap();
            std::fs::write(file, &bytes[..rng.usize(..=bytes.len())]).unwrap();
        }
        (1, Some(_)) => std::fs::remove_dir_all(dir.join("sled")).unwrap(),
        _ => {}
    }
}

fn survive_cuts(rng: &mut Rng) {
    let dir = tempfile::tempdir().unwrap();
    let open =
        |disk: &SimDisk| Store::open(Options { disk: Arc::new(disk.clone()), ..small(dir.path()) });
    let (mut disk, mut promises) =
        (SimDisk::default(), Promises { votes: vec![None], ..Promises::default() });
    for _ in 0..CUTS_FOR_EACH_SEED {
        disk.device().changes_left =
            Some(if rng.u8(..5) == 0 { rng.u32(..10) } else { rng.u32(..90) });
        let store = open(&disk);
        let outcome = store.as_ref().map_err(ToString::to_string).and_then(|store| {
            promises.check(store);
            promises.work(store, rng).map_err(|error| error.to_string())
        });
        assert!(
            outcome.as_ref().err().is_none_or(|error| error.contains("the power is off")),
            "{outcome:?}"
        );
        disk = disk.cut(rng);
        drop(store);
        shake_sled(dir.path(), rng);
    }
    promises.check(&open(&disk).unwrap());
}

#[test]
fn a_thousand_power_cuts_lose_nothing() {
    for_seeds(0..170, survive_cuts);
}

#[test]
fn a_cut_during_an_install_leaves_the_old_state_or_the_new() {
    for_seeds(0..20, |rng| {
        let (source, dir, mut entries) =
            (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), Vec::new());
        let leader = Store::open(small(source.path())).unwrap();
        write(&leader, rng, &mut entries, 20);
        let snapshot = std::fs::read(leader.write_snapshot().unwrap().path).unwrap();
        let open = |disk: &SimDisk| {
            Store::open(Options { disk: Arc::new(disk.clone()), ..small(dir.path()) }).unwrap()
        };
        let disk = SimDisk::default();
        let follower = open(&disk);
        wait(|done| follower.log().append(entries[..5].to_vec(), done)).unwrap();
        replay(&follower, 5).unwrap();
        follower.tables().checkpoint().unwrap();
        disk.device().changes_left = Some(rng.u32(..8));
        let installed = follower.install_snapshot(&snapshot[..]).is_ok();
        let disk = disk.cut(rng);
        drop(follower);
        let follower = open(&disk);
        let count = applied(follower.tables()) as usize;
        assert!(count == 20 || (count == 5 && !installed));
        assert!(rows(follower.tables()) == expected(&entries[..count]));
    });
}

#[test]
fn a_failed_sync_is_never_tried_again() {
    let (dir, disk) = (tempfile::tempdir().unwrap(), SimDisk::default());
    let store = Store::open(Options { disk: Arc::new(disk.clone()), ..small(dir.path()) }).unwrap();
    disk.device().fail_next_sync = true;
    let append = |index| wait(|done| store.log().append(vec![entry(index, &Vec::new())], done));
    assert!(append(0).unwrap_err().to_string().contains("the sync failed"));
    let syncs = disk.device().syncs;
    assert!(append(1).unwrap_err().to_string().contains("the sync failed"));
    assert!(store.close().is_err());
    assert_eq!(disk.device().syncs, syncs);
}

#[test]
fn no_checkpoint_passes_the_log() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(small(dir.path())).unwrap();
    apply(store.tables(), &entry(7, &vec![(b"key".into(), Some("never logged".into()))]));
    store.close().unwrap();
    assert_eq!(Store::open(small(dir.path())).unwrap().tables().position(), None);
}
