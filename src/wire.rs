//! The code generated from `proto/`.

pub mod nacos {
    include!(concat!(env!("OUT_DIR"), "/_.rs"));
}

/// The typed API, `nacre.v1`.
pub mod typed {
    include!(concat!(env!("OUT_DIR"), "/nacre.v1.rs"));

    pub const DESCRIPTORS: &[u8] =
        include_bytes!(concat!(env!("OUT_DIR"), "/nacre.v1.descriptors"));
    /// The size of the pieces in which a file travels.
    pub const CHUNK_BYTES: usize = 256 << 10;
}

/// What the nodes of a cluster say to each other.
pub mod peer {
    include!(concat!(env!("OUT_DIR"), "/nacre.peer.rs"));
}
