//! Who is calling, and what they may do. Every operation asks here for each key that it touches.

use std::net::IpAddr;

use compact_str::CompactString;

use crate::model::{Author, ConfigKey, Error, Result, ServiceKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub enum Resource<'a> {
    Config(&'a ConfigKey),
    Service(&'a ServiceKey),
    /// What only an administrator may touch.
    Server,
}

#[derive(Clone, Debug)]
pub struct Caller {
    ip: IpAddr,
}

impl Caller {
    pub fn new(ip: IpAddr) -> Self {
        Self { ip: ip.to_canonical() }
    }

    pub fn ip(&self) -> IpAddr {
        self.ip
    }

    /// There are no accounts, so the one right is to be on this machine.
    pub fn may(&self, _: Action, _: Resource<'_>) -> bool {
        self.ip.is_loopback()
    }

    pub fn require(&self, action: Action, resource: Resource<'_>) -> Result<()> {
        if self.may(action, resource) {
            Ok(())
        } else {
            Err(Error::Denied("authorization failed!".to_owned()))
        }
    }

    pub fn author(&self) -> Author {
        Author { user: CompactString::default(), ip: self.ip }
    }
}
