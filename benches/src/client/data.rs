//! The instances and configs that workloads write. Each is a function of a few numbers, so it can be checked later.

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use md5::{Digest, Md5};

pub const GROUP: &str = "DEFAULT_GROUP";
pub const KIB: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instance {
    /// Decides the address.
    pub number: usize,
    /// Shows in the metadata, so that registering again is a real change.
    pub revision: usize,
    pub life: Life,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Ephemeral,
    /// Ephemeral, but its metadata lets it go a quarter of an hour without a heartbeat.
    Patient,
    Persistent,
}

impl Instance {
    pub const PORT: u16 = 8080;

    pub fn new(number: usize) -> Self {
        Self { number, revision: 0, life: Life::Ephemeral }
    }

    /// The instance whose address this is.
    pub fn at(ip: Ipv4Addr) -> Self {
        Self::new(ip.to_bits().wrapping_sub(Self::new(0).ip().to_bits()) as usize)
    }

    pub fn revised(self, revision: usize) -> Self {
        Self { revision, ..self }
    }

    pub fn living(self, life: Life) -> Self {
        Self { life, ..self }
    }

    /// A loopback address, in case a server probes it.
    pub fn ip(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 0).to_bits().wrapping_add(self.number as u32))
    }

    /// About 100 bytes of JSON.
    pub fn metadata(self) -> String {
        let fields = if self.life == Life::Patient {
            r#""preserved.heart.beat.timeout":"900000","preserved.ip.delete.timeout":"900000""#
        } else {
            r#""preserved.register.source":"SPRING_CLOUD","version":"1.4.2","zone":"zone-a""#
        };
        format!(r#"{{{fields},"revision":"{:08}"}}"#, self.revision)
    }
}

/// A properties file of `size` bytes that differs for each `version`.
pub fn content(size: usize, version: usize) -> String {
    static LINES: LazyLock<Vec<String>> = LazyLock::new(|| {
        (0..4096).map(|n| format!("app.setting.{n}={}\n", md5(&n.to_string()))).collect()
    });
    let mut text = String::with_capacity(size + 64);
    text += &format!("version={version}\n");
    for line in LINES.iter().cycle().skip(version % LINES.len()) {
        if text.len() >= size {
            break;
        }
        text += line;
    }
    text.truncate(size);
    text
}

pub fn md5(text: &str) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_as_stated() {
        assert_eq!(Instance::new(1).revised(12).metadata().len(), 100);
        assert_eq!(content(KIB, 3).len(), KIB);
        assert_eq!(content(1024 * KIB, 5000).len(), 1024 * KIB);
    }

    #[test]
    fn each_version_is_new_content() {
        assert_ne!(content(KIB, 1), content(KIB, 4097));
    }
}
