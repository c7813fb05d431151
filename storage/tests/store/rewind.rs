//! Going back in time, and how far back that reaches.

use std::time::Duration;

use fastrand::Rng;
use nacre_storage::{Entry, Error, Frozen, Options, Stopped, Store};

use crate::support::*;

/// 100 entries, one a second, with a snapshot after every 20 but the last.
fn history(options: Options) -> (Store, Vec<Entry>) {
    let (store, mut entries, rng) =
        (Store::open(options).unwrap(), Vec::new(), &mut Rng::with_seed(1));
    write(&store, rng, &mut entries, 20);
    for _ in 0..4 {
        snapshot_and_purge(&store).unwrap();
        write(&store, rng, &mut entries, 20);
    }
    (store, entries)
}

fn check_reach(entries: &[Entry], earliest: u64, state_at: impl Fn(u64) -> Result<Frozen, Error>) {
    for last in
        [earliest, earliest + 1, 65, 79, 80, 99].into_iter().filter(|&last| last >= earliest)
    {
        for time in [time_of(last), time_of(last + 1) - 1] {
            assert!(
                scan(&state_at(time).unwrap(), &[]) == expected(&entries[..=last as usize]),
                "at {time}"
            );
        }
    }
    let refusal = state_at(time_of(earliest) - 1).err().unwrap();
    assert!(
        matches!(refusal, Error::OutOfReach { earliest_ms } if earliest_ms == Some(time_of(earliest))),
        "{refusal:?}"
    );
}

#[test]
fn every_moment_in_the_window_can_be_reached() {
    // The window, the byte limit, and the earliest entry that they leave in reach.
    for (seconds, rewind_bytes, earliest) in
        [(1000, u64::MAX, 0), (30, u64::MAX, 39), (0, u64::MAX, 59), (1000, 0, 59)]
    {
        let (dir, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let options = Options {
            rewind_window: Duration::from_secs(seconds),
            rewind_bytes,
            ..small(dir.path())
        };
        let (store, entries) = history(options.clone());
        check_reach(&entries, earliest, |time| store.rewind(time, apply_all));
        assert!(rows(store.tables()) == expected(&entries));
        store.close().unwrap();
        assert_eq!(
            std::fs::read_dir(dir.path().join("sled")).unwrap().count(),
            1,
            "scratch tables were left behind"
        );

        let before = contents(dir.path());
        let stopped = Stopped::open(options, scratch.path()).unwrap();
        check_reach(&entries, earliest, |time| stopped.state_at(time, apply_all));
        assert!(scan(&stopped.state_at(u64::MAX, apply_all).unwrap(), &[]) == expected(&entries));
        assert!(contents(dir.path()) == before);
    }
}

#[test]
fn a_stopped_folder_gives_the_entries_that_were_never_applied() {
    let dir = tempfile::tempdir().unwrap();
    let (store, mut entries) = history(small(dir.path()));
    entries.push(entry(100, &vec![(b"last".into(), Some("word".into()))]));
    wait(|done| store.log().append(entries[100..].to_vec(), done)).unwrap();
    drop(store);
    let stopped = Stopped::open(small(dir.path()), &std::env::temp_dir()).unwrap();
    assert!(scan(&stopped.state_at(u64::MAX, apply_all).unwrap(), &[]) == expected(&entries));
}

#[test]
fn a_quiet_store_still_takes_snapshots() {
    let (dir, mut entries, rng) =
        (tempfile::tempdir().unwrap(), Vec::new(), &mut Rng::with_seed(1));
    let store =
        Store::open(Options { snapshot_age: Duration::from_secs(10), ..Options::new(dir.path()) })
            .unwrap();
    write(&store, rng, &mut entries, 1);
    for _ in 0..2 {
        for _ in 0..10 {
            assert!(!store.wants_snapshot());
            write(&store, rng, &mut entries, 1);
        }
        assert!(store.wants_snapshot());
        store.write_snapshot().unwrap();
    }
}
