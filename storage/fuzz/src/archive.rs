//! No archive may panic its reader, or give rows out of order.

#![no_main]

use nacre_storage::{Error, archive::Reader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bytes = [b"NACREARC", &nacre_storage_fuzz::frame(input)[..]].concat();
    let mut previous: Option<Vec<u8>> = None;
    let scanned = Reader::new(&bytes[..], "fuzz".as_ref()).and_then(|reader| {
        reader.scan(|key, _| {
            assert!(previous.replace(key.into()).as_deref() < Some(key));
            Ok::<_, Error>(())
        })
    });
    assert!(scanned.is_err() || scanned.is_ok_and(|summary| summary.bytes == bytes.len() as u64));
});
