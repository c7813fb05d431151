//! The bodies of the fuzz targets in `tests/fuzz`. No input may panic them. Each returns whether the input was understood.

pub use crate::api::http::fuzz::{form, long_poll};
pub use crate::api::sdk::fuzz::sdk_payload;
use crate::cluster::{Address, parse_list};

/// A list that was read must read the same once we have written it.
pub fn cluster_conf(input: &[u8]) -> bool {
    let Ok(list) = parse_list(input, 8848) else { return false };
    let written: Vec<_> = list.iter().map(Address::to_string).collect();
    assert_eq!(parse_list(written.join("\n").as_bytes(), 1), Ok(list));
    true
}

#[test]
fn every_seed_is_understood() {
    let check = |name: &str, target: fn(&[u8]) -> bool| {
        let folder = format!("{}/tests/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            assert!(target(&std::fs::read(&seed).unwrap()), "{}", seed.display());
        }
    };
    check("cluster_conf", cluster_conf);
    check("form", form);
    check("long_poll", long_poll);
    check("sdk_payload", sdk_payload);
}
