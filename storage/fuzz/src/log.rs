//! No pair of log segments may panic the code that scans, reads or salvages them.

#![no_main]

use std::fs;

use nacre_storage::{Error, Options, Replay, Stopped};

fn read_all(replay: &mut Replay) -> Result<(), Error> {
    while replay.next_entries()?.is_some() {}
    Ok(())
}

libfuzzer_sys::fuzz_target!(|segments: (&[u8], &[u8])| {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("log")).unwrap();
    for (name, input) in [("log/1.log", segments.0), ("log/2.log", segments.1)] {
        if !input.is_empty() {
            fs::write(dir.path().join(name), nacre_storage_fuzz::frame(input)).unwrap();
        }
    }
    let folder = Stopped::open(Options::new(dir.path()), dir.path()).unwrap();
    if folder.verify().is_ok_and(|report| report.fatal.is_none()) {
        drop(folder.state_at(u64::MAX, read_all));
    }
    folder.salvage(read_all).unwrap();
});
