//! How a client of the Nacos protocols says which gray versions are meant for it.

use std::net::IpAddr;

use compact_str::CompactString;

use super::json::Pairs;
use crate::model::{Audience, ClientInfo};

pub const TAG: &str = "Vipserver-Tag";
const APP: &str = "AppName";
/// An SDK puts this before each label that the application set.
const OWN_LABEL: &str = "app_";
const MOST_LABELS: usize = 32;

pub fn of_connection(client: &ClientInfo, labels: &Pairs) -> Audience {
    let own =
        labels.0.iter().filter_map(|(name, value)| Some((name.strip_prefix(OWN_LABEL)?, &**value)));
    new(client.ip.parse().ok(), labels.get(TAG), &client.app, own)
}

pub fn new<'a>(
    ip: Option<IpAddr>,
    tag: &str,
    app: &'a str,
    labels: impl Iterator<Item = (&'a str, &'a str)>,
) -> Audience {
    let labels =
        labels.take(MOST_LABELS).chain([(APP, app)]).filter(|(_, value)| !value.is_empty());
    let trimmed = |text: &str| CompactString::from(text.trim());
    Audience {
        ip,
        tag: trimmed(tag),
        labels: labels.map(|(name, value)| (trimmed(name), trimmed(value))).collect(),
    }
}
