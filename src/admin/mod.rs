//! What spans config and naming.

pub mod backup;
