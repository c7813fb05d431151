//! Flipped bits, cut files and deleted files: everything is served right, or the start is refused
//! with the cause.

use std::{fs, path::Path};

use fastrand::Rng;
use nacre_storage::{Entry, Error, Stopped, Store, archive};

use crate::support::*;

/// A closed folder with two snapshots, a purged log of several segments, and sled.
fn used_folder(dir: &Path, rng: &mut Rng) -> Vec<Entry> {
    let (store, mut entries) = (Store::open(small(dir)).unwrap(), Vec::new());
    wait(|done| store.log().save_vote("vote".into(), done)).unwrap();
    for _ in 0..3 {
        snapshot_and_purge(&store).unwrap();
        write(&store, rng, &mut entries, 25);
    }
    store.close().unwrap();
    entries
}

fn harm(file: &Path, rng: &mut Rng) {
    let mut bytes = fs::read(file).unwrap();
    // Most of a log segment or of sled's file is zeros that nothing reads.
    let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let at = rng.usize(..used.max(1));
    match rng.u8(..6) {
        0 => return fs::remove_file(file).unwrap(),
        1 | 2 => bytes.truncate(at),
        _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
    fs::write(file, bytes).unwrap();
}

/// Harms one file in each of these folders, in many copies of one data folder. Returns how many
/// copies were refused.
fn refusals(folders: &[&str], seeds: u64) -> usize {
    let original = tempfile::tempdir().unwrap();
    let entries = used_folder(original.path(), &mut Rng::with_seed(1));
    let refused = std::cell::Cell::new(0);
    for_seeds(0..seeds, |rng| {
        let dir = copy_of(original.path());
        folders.iter().for_each(|folder| {
            harm(&rng.choice(files_under(&dir.path().join(folder))).unwrap(), rng)
        });
        let before = contents(dir.path());
        let foreseen = stopped(dir.path()).verify().unwrap().fatal.is_some();
        assert!(contents(dir.path()) == before, "verify has written to the folder");
        match Store::open(small(dir.path())) {
            Ok(store) => {
                assert!(!foreseen, "verify expected a refusal");
                assert_eq!(store.log().vote().unwrap(), "vote");
                replay(&store, u64::MAX).unwrap();
                assert_eq!(applied(store.tables()), entries.len() as u64);
                assert!(rows(store.tables()) == expected(&entries));
                store.close().unwrap();
                Store::open(small(dir.path())).unwrap();
            }
            Err(Error::Lost(damage)) => {
                assert!(foreseen && damage.path.starts_with(dir.path()), "{damage}");
                assert!(
                    matches!(Store::open(small(dir.path())), Err(Error::Lost(_))),
                    "a second try must fail too"
                );
                refused.set(refused.get() + 1);
            }
            Err(other) => panic!("{other}"),
        }
    });
    refused.get()
}

#[test]
fn a_damaged_log_is_refused_unless_a_snapshot_covers_the_damage() {
    assert!((1..80).contains(&refusals(&["log"], 80)));
}

#[test]
fn damaged_sled_is_rebuilt() {
    assert_eq!(refusals(&["sled"], 60), 0);
}

#[test]
fn the_other_snapshot_stands_in_for_a_damaged_one() {
    assert_eq!(refusals(&["snapshots", "sled"], 40), 0);
}

#[test]
fn damage_everywhere_at_once_never_gives_a_wrong_state() {
    assert!(refusals(&["log", "snapshots", "sled"], 40) > 0);
}

#[test]
fn a_folder_that_has_lost_its_log_or_all_that_covers_it_is_refused() {
    let original = tempfile::tempdir().unwrap();
    used_folder(original.path(), &mut Rng::with_seed(2));
    for lost in [&["log"][..], &["log", "snapshots"], &["log", "sled"], &["sled", "snapshots"]] {
        let dir = copy_of(original.path());
        lost.iter().for_each(|folder| fs::remove_dir_all(dir.path().join(folder)).unwrap());
        assert!(matches!(Store::open(small(dir.path())), Err(Error::Lost(_))), "{lost:?}");
    }
}

#[test]
fn a_log_that_went_back_in_time_is_refused() {
    let (dir, mut entries, rng) =
        (tempfile::tempdir().unwrap(), Vec::new(), &mut Rng::with_seed(3));
    Store::open(small(dir.path())).unwrap().close().unwrap();
    let old_log = copy_of(&dir.path().join("log"));
    let store = Store::open(small(dir.path())).unwrap();
    write(&store, rng, &mut entries, 3);
    store.close().unwrap();
    fs::remove_dir_all(dir.path().join("log")).unwrap();
    fs::rename(old_log.path(), dir.path().join("log")).unwrap();
    let error = Store::open(small(dir.path())).err().unwrap().to_string();
    assert!(error.contains("entry 2 has been applied"), "{error}");
}

#[test]
fn salvage_saves_the_longest_intact_history() {
    let original = tempfile::tempdir().unwrap();
    let entries = used_folder(original.path(), &mut Rng::with_seed(4));
    for_seeds(0..20, |rng| {
        let (dir, keep_sled) = (copy_of(original.path()), rng.bool());
        harm(&rng.choice(files_under(&dir.path().join("log"))).unwrap(), rng);
        if !keep_sled {
            fs::remove_dir_all(dir.path().join("sled")).unwrap();
        }
        let folder = stopped(dir.path());
        let (cut, left_out) = folder.salvage(apply_all).unwrap();
        let count = cut.position().unwrap().index as usize + 1;
        assert!(count >= if keep_sled { entries.len() } else { 50 });
        assert!(count + left_out as usize <= entries.len());
        assert!(scan(&cut, &[]) == expected(&entries[..count]));
    });
}

#[test]
fn any_damage_to_an_archive_is_found_and_changes_nothing() {
    let (dir, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(5));
    let (store, mut entries) = (Store::open(small(dir.path())).unwrap(), Vec::new());
    write(&store, rng, &mut entries, 4);
    let good = fs::read(store.write_snapshot().unwrap().path).unwrap();
    write(&store, rng, &mut entries, 4);
    let verify = |bytes: &[u8]| archive::Reader::new(bytes, Path::new("archive"))?.verify();
    assert_eq!(verify(&good).unwrap().bytes, good.len() as u64);
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1 << (at % 8);
        for bad in [&flipped[..], &good[..at], &[&good[..], &good[at..]].concat()] {
            assert!(matches!(verify(bad), Err(Error::BadArchive(_))), "at {at}");
            assert!(at % 200 != 0 || store.install_snapshot(bad).is_err());
        }
    }
    assert!(rows(store.tables()) == expected(&entries));
    assert_eq!(files_under(&dir.path().join("snapshots")).len(), 1);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let original = tempfile::tempdir().unwrap();
    used_folder(original.path(), &mut Rng::with_seed(6));
    for (folder, start) in [("log", 0), ("snapshots", 8)] {
        let dir = copy_of(original.path());
        let file = files_under(&dir.path().join(folder)).remove(0);
        let mut bytes = fs::read(&file).unwrap();
        let record = &mut bytes[start..];
        record[8] = 2;
        let end = 10 + u32::from_le_bytes(*record.first_chunk().unwrap()) as usize;
        let crc = crc32fast::hash(&[&record[..4], &record[8..end]].concat());
        record[4..8].copy_from_slice(&crc.to_le_bytes());
        fs::write(&file, bytes).unwrap();
        let before = contents(dir.path());
        let error = Store::open(small(dir.path())).err().unwrap().to_string();
        assert!(error.starts_with(&format!("{} has format 2", file.display())), "{error}");
        assert!(contents(dir.path()) == before);
    }
}

fn stopped(dir: &Path) -> Stopped {
    Stopped::open(small(dir), &std::env::temp_dir()).unwrap()
}
