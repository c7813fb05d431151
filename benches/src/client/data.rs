//! The instances and configs that workloads write. Each is a function of a few numbers, so it can be checked later.

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use md5::{Digest, Md5};

pub const GROUP: &str = "DEFAULT_GROUP";
pub const KIB: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Instance {
    /// Decides the address.
    pub number: usize,
    /// Shows in the metadata, so that registering again is a real change.
    pub revision: usize,
}

impl Instance {
    pub const PORT: u16 = 8080;

    pub fn new(number: usize) -> Self {
        Self { number, revision: 0 }
    }

    /// A loopback address, in case a server probes it.
    pub fn ip(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 0).to_bits() + self.number as u32)
    }

    /// 100 bytes of JSON.
    pub fn metadata(self) -> String {
        format!(
            r#"{{"preserved.register.source":"SPRING_CLOUD","version":"1.4.2","zone":"zone-a","revision":"{:08}"}}"#,
            self.revision
        )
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
    format!("{:x}", Md5::digest(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_as_stated() {
        assert_eq!(Instance { number: 1, revision: 12 }.metadata().len(), 100);
        assert_eq!(content(KIB, 3).len(), KIB);
        assert_eq!(content(1024 * KIB, 5000).len(), 1024 * KIB);
    }

    #[test]
    fn each_version_is_new_content() {
        assert_ne!(content(KIB, 1), content(KIB, 4097));
    }
}
