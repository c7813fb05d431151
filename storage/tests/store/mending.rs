//! Rot in a running store is found and mended, so that the next start meets none.

use std::{fs, os::unix::fs::FileExt, path::Path};

use fastrand::Rng;
use nacre_storage::{Stopped, Store};

use crate::support::*;

fn rot(file: &Path, rng: &mut Rng) {
    if rng.u8(..4) == 0 {
        return fs::remove_file(file).unwrap();
    }
    let bytes = fs::read(file).unwrap();
    let at = rng.usize(..bytes.iter().rposition(|&byte| byte != 0).unwrap() - 10);
    fs::File::options()
        .write(true)
        .open(file)
        .unwrap()
        .write_all_at(&[!bytes[at]], at as u64)
        .unwrap();
}

#[test]
fn a_scrub_finds_rot_and_upkeep_mends_it() {
    for_seeds(0..24, |rng| {
        let dir = tempfile::tempdir().unwrap();
        let (store, mut entries) = (Store::open(small(dir.path())).unwrap(), Vec::new());
        for _ in 0..2 {
            write(&store, rng, &mut entries, 15);
            upkeep(&store);
        }
        snapshot_and_purge(&store).unwrap();
        let count = rng.usize(..3);
        write(&store, rng, &mut entries, count);
        // Opened again, so that no deletion is still under way.
        store.close().unwrap();
        let store = Store::open(small(dir.path())).unwrap();
        assert!(store.scrub(|_| true).unwrap().is_empty());

        let folder = rng.choice(["log", "snapshots"]).unwrap();
        let file = rng.choice(files_under(&dir.path().join(folder))).unwrap();
        rot(&file, rng);
        assert_eq!(store.scrub(|_| true).unwrap().pop().unwrap().path, file);
        upkeep(&store);
        store.close().unwrap();

        let folder = Stopped::open(small(dir.path()), &std::env::temp_dir()).unwrap();
        let report = folder.verify().unwrap();
        assert!(
            report.fatal.is_none() && report.mendable.is_empty(),
            "{:?} {:?}",
            report.fatal,
            report.mendable
        );
        drop((report, folder));
        fs::remove_dir_all(dir.path().join("sled")).unwrap();
        let store = Store::open(small(dir.path())).unwrap();
        replay(&store, u64::MAX).unwrap();
        assert!(rows(store.tables()) == expected(&entries));
    });
}

#[test]
fn sled_is_rebuilt_while_commits_go_on() {
    let (dir, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(1));
    let (store, mut entries) = (Store::open(small(dir.path())).unwrap(), Vec::new());
    write(&store, rng, &mut entries, 20);
    snapshot_and_purge(&store).unwrap();
    write(&store, rng, &mut entries, 3);
    assert!(!store.wants_rebuild());
    fs::remove_dir_all(dir.path().join("sled")).unwrap();
    assert_eq!(store.scrub(|_| true).unwrap().len(), 1);
    assert!(store.wants_rebuild());
    store
        .rebuild(|replay| {
            write(&store, rng, &mut entries, 20);
            apply_all(replay)
        })
        .unwrap();
    assert!(!store.wants_rebuild());
    assert!(rows(store.tables()) == expected(&entries));
    store.close().unwrap();
    assert!(rows(Store::open(small(dir.path())).unwrap().tables()) == expected(&entries));
}

#[test]
fn a_scrub_that_is_stopped_condemns_nothing() {
    let (dir, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(1));
    let store = Store::open(small(dir.path())).unwrap();
    write(&store, rng, &mut Vec::new(), 20);
    let snapshot = store.write_snapshot().unwrap();
    for steps in 0.. {
        let mut left = 0..steps;
        if let Ok(found) = store.scrub(|_| left.next().is_some()) {
            assert!(found.is_empty() && steps > 3);
            break;
        }
        assert!(snapshot.path.exists() && !store.wants_snapshot() && !store.wants_rebuild());
    }
}
