//! Opening, locking, closing and restoring a folder.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use bytes::Bytes;
use fastrand::Rng;
use nacre_storage::{Error, Options, Stopped, Store, archive, codec};

use crate::support::*;

#[test]
fn a_folder_is_private_and_has_one_user_at_a_time() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("new/data");
    let log = Store::open(small(&dir)).unwrap().log().clone();
    assert_eq!(fs::metadata(&dir).unwrap().permissions().mode() & 0o777, 0o700);
    assert!(matches!(Store::open(small(&dir)), Err(Error::Locked(_))));
    assert!(matches!(Stopped::open(small(&dir), parent.path()), Err(Error::Locked(_))));
    drop(log);
    Store::open(small(&dir)).unwrap();
}

#[test]
fn a_closed_store_refuses_work() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(small(dir.path())).unwrap();
    store.log().save_committed(mark(0));
    store.close().unwrap();
    assert!(wait(|done| store.log().save_vote("late".into(), done)).is_err());
    assert!(matches!(store.tables().get(b"key"), Err(Error::Closed)));
    assert!(matches!(store.write_snapshot(), Err(Error::Closed)));
    assert_eq!(Store::open(small(dir.path())).unwrap().log().committed(), Some(mark(0)));
}

#[test]
fn only_an_empty_log_may_start_anywhere() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(small(dir.path())).unwrap();
    let append = |index| wait(|done| store.log().append(vec![entry(index, &Vec::new())], done));
    append(5).unwrap();
    assert!(append(5).is_err() && append(7).is_err());
    wait(|done| store.log().purge(mark(20), done)).unwrap();
    assert_eq!(store.log().last_index(), None);
    append(21).unwrap();
    assert_eq!(store.log().held(), 21..22);
}

#[test]
fn a_large_value_comes_back_whole() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(Options::new(dir.path())).unwrap();
    let mut value = vec![0; 3 << 20];
    Rng::with_seed(1).fill(&mut value[..1 << 20]);
    let value = Bytes::from(value);
    let entry =
        entry(0, &vec![(b"a".into(), Some(Bytes::new())), (b"b".into(), Some(value.clone()))]);
    wait(|done| store.log().append(vec![entry.clone()], done)).unwrap();
    apply(store.tables(), &entry);
    store.close().unwrap();
    let store = Store::open(Options::new(dir.path())).unwrap();
    assert!(store.tables().get(b"b").unwrap() == Some(value));
    assert_eq!(store.tables().get(b"a").unwrap(), Some(Bytes::new()));
    assert!(store.log().read(0..1, 0).unwrap() == [entry]);
}

#[test]
fn a_wild_length_or_a_trailing_byte_is_an_error() {
    let huge = codec::encode(&(1_u64 << 40)).unwrap();
    assert!(codec::decode::<String>(&huge).is_err());
    assert!(codec::decode::<u8>(&[1, 0]).is_err());
}

#[test]
fn a_restore_makes_a_new_node_or_nothing() {
    let (source, target) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (store, mut entries) = (Store::open(small(source.path())).unwrap(), Vec::new());
    write(&store, &mut Rng::with_seed(1), &mut entries, 30);
    let backup = fs::read(store.write_snapshot().unwrap().path).unwrap();
    let restore = |bytes: &[u8]| {
        let archive = archive::Reader::new(bytes, Path::new("backup"))?;
        Store::restore(small(target.path()), archive, |_| Ok::<_, Error>(position(40)))
    };

    assert!(matches!(restore(&backup[..backup.len() - 1]), Err(Error::BadArchive(_))));
    assert_eq!(fs::read_dir(target.path()).unwrap().count(), 0);

    restore(&backup).unwrap();
    assert!(matches!(restore(&backup), Err(Error::Occupied(_))));
    fs::write(target.path().join("restoring"), "").unwrap();
    assert!(matches!(Store::open(small(target.path())), Err(Error::HalfRestored(_))));
    restore(&backup).unwrap();

    let restored = Store::open(small(target.path())).unwrap();
    assert_ne!(restored.log().node_id(), store.log().node_id());
    assert_eq!(restored.tables().position(), Some(position(40)));
    assert!(rows(restored.tables()) == expected(&entries));
}
