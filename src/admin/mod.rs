//! What spans config and naming.

pub mod backup;
pub mod cluster;
pub mod connections;
pub mod locks;
pub mod migrate;
pub mod namespaces;
pub mod outbound;
pub mod watches;
pub mod webhooks;
