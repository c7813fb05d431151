//! Random operations against a vector of entries and a map.

use bytes::Bytes;
use fastrand::Rng;
use nacre_storage::{Entry, Frozen, Options, Store};

use crate::support::*;

struct Model {
    options: Options,
    store: Store,
    entries: Vec<Entry>,
    applied: usize,
    vote: Option<Bytes>,
    /// Cuts that must not change, with the number of entries in each.
    cuts: Vec<(Frozen, usize)>,
}

impl Model {
    fn step(&mut self, rng: &mut Rng) {
        let (log, next) = (self.store.log(), self.entries.len() as u64);
        match rng.u8(..20) {
            0..6 => {
                let new: Vec<_> =
                    (next..next + rng.u64(..8)).map(|index| random_entry(rng, index)).collect();
                log.append(new.clone(), Box::new(Result::unwrap));
                self.entries.extend(new);
            }
            6..10 => {
                self.applied = rng.usize(self.applied..=self.entries.len());
                replay(&self.store, self.applied as u64).unwrap();
            }
            10 => {
                self.entries.truncate(rng.usize(self.applied..=self.entries.len()));
                log.truncate_from(self.entries.len() as u64, Box::new(Result::unwrap));
            }
            11 => {
                let vote = self.vote.insert(rng.u64(..).to_string().into());
                log.save_vote(vote.clone(), Box::new(Result::unwrap));
            }
            12 => snapshot_and_purge(&self.store).unwrap(),
            13 | 14 => drop(self.store.tables().checkpoint().unwrap()),
            15 | 16 => self.cuts.push((self.store.tables().freeze().unwrap(), self.applied)),
            17 => self.check_cuts(),
            18 => {
                let snapshot = std::fs::read(self.store.write_snapshot().unwrap().path).unwrap();
                self.store.install_snapshot(&snapshot[..]).unwrap();
            }
            _ => self.reopen(rng),
        }
    }

    fn reopen(&mut self, rng: &mut Rng) {
        self.check_cuts();
        let node_id = self.store.log().node_id();
        self.store.close().unwrap();
        if rng.bool() {
            std::fs::remove_dir_all(self.options.dir.join("sled")).unwrap();
        }
        self.store = Store::open(self.options.clone()).unwrap();
        assert_eq!(self.store.log().node_id(), node_id);
        replay(&self.store, self.applied as u64).unwrap();
    }

    fn check_cuts(&mut self) {
        for (cut, count) in self.cuts.drain(..) {
            assert_eq!(cut.position(), count.checked_sub(1).map(|index| position(index as u64)));
            assert!(scan(&cut, &[]) == expected(&self.entries[..count]), "a cut has changed");
        }
    }

    fn check(&self, rng: &mut Rng) {
        let (log, tables) = (self.store.log(), self.store.tables());
        assert_eq!(log.vote(), self.vote);
        let held = &self.entries[log.purged().map_or(0, |mark| mark.index as usize + 1)..];
        assert_eq!(log.last_index(), held.last().map(|entry| entry.index));
        let range =
            rng.u64(..self.entries.len() as u64 + 2)..rng.u64(..self.entries.len() as u64 + 9);
        let wanted: Vec<_> =
            held.iter().filter(|entry| range.contains(&entry.index)).cloned().collect();
        assert!(
            log.read(range.clone(), usize::MAX).unwrap() == wanted,
            "wrong entries in {range:?}"
        );
        let some = log.read(range, 2000).unwrap();
        assert!(wanted.starts_with(&some) && some.is_empty() == wanted.is_empty());
        assert!(
            some.len() <= 1 || some.iter().map(|entry| entry.data.len()).sum::<usize>() <= 2000
        );

        assert_eq!(applied(tables), self.applied as u64);
        let (mut state, key) = (expected(&self.entries[..self.applied]), random_key(rng));
        assert_eq!(tables.get(&key).unwrap().as_deref(), state.get(&key).map(Vec::as_slice));
        let mut keys: Vec<_> = (0..rng.usize(..40)).map(|_| random_key(rng)).collect();
        keys.extend(state.keys().filter(|_| rng.bool()).cloned());
        keys.sort();
        keys.dedup();
        let sifted = tables.freeze().unwrap().sift(&keys, |at, value| state[&keys[at]] == value);
        assert!(
            sifted.unwrap().into_iter().eq(keys.iter().map(|key| state.get(key).map(|_| true)))
        );
        state.retain(|other, _| other.starts_with(&key));
        assert!(scan(&tables.freeze().unwrap(), &key) == state, "wrong rows under {key:?}");
    }
}

#[test]
fn the_store_behaves_like_its_model() {
    for_seeds(0..12, |rng| {
        let dir = tempfile::tempdir().unwrap();
        let options = small(dir.path());
        let store = Store::open(options.clone()).unwrap();
        let mut model =
            Model { options, store, entries: Vec::new(), applied: 0, vote: None, cuts: Vec::new() };
        for _ in 0..150 {
            model.step(rng);
            model.check(rng);
        }
        model.check_cuts();
    });
}
