//! A full disk, and disk use under endless overwriting.

use std::sync::{Arc, mpsc};

use fastrand::Rng;
use nacre_storage::{Error, Options, Store};

use crate::{sim_disk::SimDisk, support::*};

#[test]
fn writes_are_refused_on_a_full_disk_and_resume_unaided() {
    let (dir, disk, rng) =
        (tempfile::tempdir().unwrap(), SimDisk::default(), &mut Rng::with_seed(1));
    let options =
        Options { disk: Arc::new(disk.clone()), reserve_bytes: 1 << 20, ..small(dir.path()) };
    let (store, mut entries) = (Store::open(options).unwrap(), Vec::new());
    write(&store, rng, &mut entries, 20);
    store.check_space().unwrap();

    disk.device().free = Some(0);
    eventually(|| matches!(store.check_space(), Err(Error::NoSpace { .. })));
    assert!(!store.wants_snapshot() && store.write_snapshot().is_err());
    assert!(rows(store.tables()) == expected(&entries));

    // A write that was accepted just before the disk filled waits for room.
    let refused = disk.device().refused_writes;
    let (sender, outcome) = mpsc::channel();
    let large = entry(20, &vec![(b"large".into(), Some(vec![7; 100_000].into()))]);
    store.log().append(vec![large], Box::new(move |result| sender.send(result).unwrap()));
    eventually(|| disk.device().refused_writes > refused);
    assert!(outcome.try_recv().is_err());

    disk.device().free = None;
    outcome.recv().unwrap().unwrap();
    eventually(|| store.check_space().is_ok());
    store.write_snapshot().unwrap();
}

#[test]
fn disk_use_is_bounded_under_endless_overwriting() {
    const BOUND: u64 = 8 << 20;
    let (dir, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(1));
    let options = Options {
        segment_bytes: 256 << 10,
        snapshot_bytes: 512 << 10,
        slack_bytes: 2 << 20,
        ..small(dir.path())
    };
    let store = Store::open(options).unwrap();
    let mut value = vec![0; 50_000];
    for index in 0..3 * BOUND / value.len() as u64 {
        rng.fill(&mut value);
        let entry = entry(index, &vec![(vec![rng.u8(..4)], Some(value.clone().into()))]);
        wait(|done| store.log().append(vec![entry.clone()], done)).unwrap();
        apply(store.tables(), &entry);
        upkeep(&store);
    }
    store.close().unwrap();
    let used: u64 = files_under(dir.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(used < BOUND, "{used} bytes");
}
