//! The list of instances, as every Nacos protocol writes it.

use super::json::Json;
use crate::model::{Kind, ServiceKey};
use crate::naming::{Host, Listing};

/// Writes the array. `more` adds a protocol's own fields to a host, each after a comma.
pub fn write(
    json: &mut Json,
    key: &ServiceKey,
    listing: &Listing,
    more: impl Fn(&mut Json, &Host),
) {
    let service = key.grouped_name();
    // Growing by doubling would copy a long list several times over.
    json.0.reserve(listing.encoded_bytes(key));
    json.raw("[");
    for (place, host) in listing.hosts.iter().enumerate() {
        let instance = &host.instance;
        json.raw(if place == 0 { "{" } else { ",{" });
        json.raw(r#""instanceId":"#).value(&instance.id_in(&service));
        json.raw(r#","ip":"#)
            .value(instance.address.host())
            .raw(r#","port":"#)
            .value(&instance.address.port());
        json.raw(r#","weight":"#)
            .value(&instance.weight)
            .raw(r#","healthy":"#)
            .value(&listing.is_healthy(host));
        json.raw(r#","enabled":"#).value(&instance.enabled);
        json.raw(r#","ephemeral":"#).value(&(host.kind == Kind::Ephemeral));
        json.raw(r#","clusterName":"#)
            .value(instance.cluster.as_str())
            .raw(r#","serviceName":"#)
            .value(&service);
        json.raw(r#","metadata":"#).raw(instance.metadata.as_json());
        more(json, host);
        json.raw("}");
    }
    json.raw("]");
}
