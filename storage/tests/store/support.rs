//! A stand-in for the server: it logs changes, applies them, and knows what the state must be.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::mpsc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fastrand::Rng;
use nacre_storage::{
    Batch, Done, Entry, Error, Frozen, Mark, Options, Position, Replay, Store, Tables, codec,
};
use tempfile::TempDir;

pub type Rows = BTreeMap<Vec<u8>, Vec<u8>>;
type Changes = Vec<(Vec<u8>, Option<Bytes>)>;

/// Runs a test once for each seed. Its output, and so the seed, shows when it fails.
pub fn for_seeds(seeds: std::ops::Range<u64>, test: impl Fn(&mut Rng)) {
    let chosen = std::env::var("NACRE_TEST_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    for seed in chosen.map_or(seeds, |seed| seed..seed + 1) {
        println!("seed {seed}");
        test(&mut Rng::with_seed(seed));
    }
}

/// Limits so small that a few writes fill segments, leave the tail and start checkpoints.
pub fn small(dir: &Path) -> Options {
    Options {
        segment_bytes: 6 << 10,
        tail_bytes: 1 << 10,
        checkpoint_bytes: 32 << 10,
        snapshot_bytes: 8 << 10,
        rewind_window: Duration::ZERO,
        reserve_bytes: 0,
        ..Options::new(dir)
    }
}

pub fn wait(submit: impl FnOnce(Done)) -> io::Result<()> {
    let (sender, receiver) = mpsc::channel();
    submit(Box::new(move |result| sender.send(result).unwrap()));
    receiver.recv().unwrap()
}

pub fn mark(index: u64) -> Mark {
    Mark { index, data: format!("mark {index}").into() }
}

pub fn position(index: u64) -> Position {
    Position { index, time_ms: time_of(index), meta: format!("meta {index}").into() }
}

pub fn time_of(index: u64) -> u64 {
    1000 * (index + 1)
}

pub fn random_key(rng: &mut Rng) -> Vec<u8> {
    (0..rng.usize(0..4)).map(|_| rng.choice([0, 1, 2, 3, 255]).unwrap()).collect()
}

pub fn entry(index: u64, changes: &Changes) -> Entry {
    Entry { index, time_ms: time_of(index), data: codec::encode(changes).unwrap().into() }
}

pub fn random_entry(rng: &mut Rng, index: u64) -> Entry {
    let change = |rng: &mut Rng| {
        let mut value =
            vec![0; if rng.u8(..40) == 0 { rng.usize(..20_000) } else { rng.usize(..900) }];
        rng.fill(&mut value);
        (random_key(rng), (rng.u8(..4) > 0).then(|| value.into()))
    };
    entry(index, &(0..rng.usize(..4)).map(|_| change(rng)).collect())
}

pub fn apply(tables: &Tables, entry: &Entry) {
    let mut batch = Batch::default();
    for (key, value) in codec::decode::<Changes>(&entry.data).unwrap() {
        match value {
            Some(value) => batch.put(key, value),
            None => batch.delete(key),
        }
    }
    tables.commit(batch, position(entry.index));
}

pub fn applied(tables: &Tables) -> u64 {
    Position::next_index(tables.position().as_ref())
}

/// Applies the entries that the tables lack, up to but not including `end`.
pub fn replay(store: &Store, end: u64) -> Result<(), Error> {
    let from = applied(store.tables());
    for (index, entry) in (from..).zip(store.log().read(from..end, usize::MAX)?) {
        assert_eq!(entry.index, index, "the log must go on where the tables end");
        apply(store.tables(), &entry);
    }
    Ok(())
}

/// The state that these entries lead to.
pub fn expected(entries: &[Entry]) -> Rows {
    let mut rows = Rows::new();
    for (key, value) in
        entries.iter().flat_map(|entry| codec::decode::<Changes>(&entry.data).unwrap())
    {
        match value {
            Some(value) => rows.insert(key, value.into()),
            None => rows.remove(&key),
        };
    }
    rows
}

pub fn scan(cut: &Frozen, prefix: &[u8]) -> Rows {
    let mut rows = Rows::new();
    cut.scan(prefix, |key, value| {
        assert!(
            rows.last_key_value().is_none_or(|(last, _)| **last < *key),
            "rows must come in key order"
        );
        rows.insert(key.into(), value.into());
        Ok::<_, Error>(())
    })
    .unwrap();
    rows
}

pub fn rows(tables: &Tables) -> Rows {
    scan(&tables.freeze().unwrap(), &[])
}

/// Takes a snapshot and purges the log behind those kept, as the server does.
pub fn snapshot_and_purge(store: &Store) -> io::Result<()> {
    store.write_snapshot()?;
    purge(store)
}

/// Logs and applies random entries, one group each, adding them to `entries`.
pub fn write(store: &Store, rng: &mut Rng, entries: &mut Vec<Entry>, count: usize) {
    for _ in 0..count {
        let entry = random_entry(rng, entries.len() as u64);
        wait(|done| store.log().append(vec![entry.clone()], done)).unwrap();
        store.log().save_committed(mark(entry.index));
        apply(store.tables(), &entry);
        entries.push(entry);
    }
}

pub fn apply_all(replay: &mut Replay) -> Result<(), Error> {
    while let Some(entries) = replay.next_entries()? {
        entries.iter().for_each(|entry| apply(replay.tables(), entry));
    }
    Ok(())
}

/// Does what the store asks for, as the server does.
pub fn upkeep(store: &Store) {
    if store.wants_rebuild() {
        store.rebuild(apply_all).unwrap();
    }
    if store.wants_snapshot() {
        store.write_snapshot().unwrap();
    }
    purge(store).unwrap();
}

fn purge(store: &Store) -> io::Result<()> {
    let index = store
        .purgeable_index()
        .filter(|&index| store.log().purged().is_none_or(|mark| mark.index < index));
    index.map_or(Ok(()), |index| wait(|done| store.log().purge(mark(index), done)))
}

pub fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// In name order; none if there is no such folder.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    let entries = fs::read_dir(path).into_iter().flatten();
    let mut files: Vec<_> = entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect();
    // This one holds nothing but room.
    files.retain(|file| !file.ends_with("reserve"));
    files.sort();
    files
}

pub fn contents(dir: &Path) -> Vec<(Vec<u8>, PathBuf)> {
    files_under(dir).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect()
}

pub fn copy_of(dir: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in files_under(dir) {
        let target = copy.path().join(file.strip_prefix(dir).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    copy
}
