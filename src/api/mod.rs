//! Adapters. Each decodes a request, calls one operation and encodes the result.

mod audience;
pub mod console;
pub mod dns;
mod draft;
pub mod grpc;
mod hosts;
pub mod http;
mod intake;
mod json;
mod list;
mod metrics;
mod scalar;
pub mod sdk;
mod typed;
mod udp;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use intake::Intake;
pub use udp::UdpPush;

use crate::access::Access;
use crate::admin::backup::Backups;
use crate::admin::connections::Connections;
use crate::admin::locks::Locks;
use crate::admin::migrate::Migrations;
use crate::admin::namespaces::Namespaces;
use crate::admin::watches::Watches;
use crate::cluster::Cluster;
use crate::config::Configs;
use crate::model::Limits;
use crate::naming::Naming;

/// What the adapters call.
pub struct App {
    pub access: Access,
    pub configs: Configs,
    pub naming: Naming,
    pub namespaces: Namespaces,
    pub connections: Connections,
    pub udp: UdpPush,
    pub backups: Backups,
    pub migrations: Migrations,
    pub locks: Locks,
    pub watches: Watches,
    pub cluster: Arc<Cluster>,
    pub limits: Limits,
    pub intake: Arc<Intake>,
    pub bursts: Arc<grpc::Bursts>,
    /// Cancelled when connections should finish what they are doing and close.
    pub stopping: CancellationToken,
}
