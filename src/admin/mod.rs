//! What spans config and naming.

pub mod backup;
pub mod cluster;
pub mod connections;
pub mod namespaces;
