//! Who is behind a change, a listener or a subscription.

use std::net::IpAddr;

use arcstr::ArcStr;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    /// Empty when nobody logged in.
    pub user: CompactString,
    pub ip: IpAddr,
}

/// How a client describes itself. It is shown to operators and grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientInfo {
    pub id: ArcStr,
    pub ip: CompactString,
    pub port: u16,
    /// The SDK and its version.
    pub agent: String,
    pub app: CompactString,
}
