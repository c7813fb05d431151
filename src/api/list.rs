//! A service's instances as 1.x clients read them, over HTTP and UDP: the fields of Nacos 1 and 2 together.

use bytes::Bytes;

use super::json::Json;
use crate::model::ServiceKey;
use crate::naming::{Answer, Clusters, Listing, Protocol, Pulse};

/// Opens the object, up to where its `hosts` go.
///
/// Clients file the answer under `name` and `clusters`, so the one is grouped and the other as they wrote it.
pub fn begin(
    json: &mut Json,
    key: &ServiceKey,
    clusters: &Clusters,
    answer: &Answer,
    poll_ms: i64,
) {
    let (name, listing) = (key.grouped_name(), &answer.listing);
    json.raw(r#"{"name":"#).value(&name).raw(r#","dom":"#).value(&name);
    json.raw(r#","groupName":"#).value(key.group()).raw(r#","clusters":"#).value(clusters.as_str());
    json.raw(r#","cacheMillis":"#).value(&poll_ms).raw(r#","lastRefTime":"#).value(&answer.time_ms);
    json.raw(r#","checksum":"","allIPs":false,"valid":true,"useSpecifiedURL":false,"env":"""#);
    json.raw(r#","reachProtectionThreshold":"#).value(&listing.protected);
    json.raw(r#","metadata":"#)
        .raw(listing.settings.as_ref().map_or("{}", |it| it.metadata.as_json()));
    json.raw(r#","hosts":"#);
}

/// The array of hosts.
pub fn hosts(key: &ServiceKey, listing: &Listing) -> Bytes {
    listing.encoded(Protocol::Http, || {
        let mut json = Json::default();
        super::hosts::write(&mut json, key, listing, |json, host| {
            json.raw(r#","valid":"#).value(&listing.is_healthy(host)).raw(r#","marked":false"#);
            // Only a heartbeat instance is refused for bad timings; to the others they mean nothing.
            let pulse = Pulse::of(&host.instance.metadata).unwrap_or_default();
            json.raw(r#","instanceHeartBeatInterval":"#).value(&pulse.interval.as_millis());
            json.raw(r#","instanceHeartBeatTimeOut":"#).value(&pulse.unhealthy_after.as_millis());
            json.raw(r#","ipDeleteTimeout":"#).value(&pulse.removed_after.as_millis());
        });
        json.0.into_boxed_slice().into()
    })
}
