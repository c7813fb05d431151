//! The code generated from `proto/`.

pub mod nacos {
    include!(concat!(env!("OUT_DIR"), "/_.rs"));
}
