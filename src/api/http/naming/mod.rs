//! The naming routes. The generations of the API share their handlers, and differ in how they wrap an answer.

mod catalog;
mod clients;
mod instances;
mod list;
mod operator;
mod overlays;
mod prometheus;
mod read;
mod services;
mod settings;
mod write;

use super::Dialect;
use super::router::{Table, route};

pub const V1: Table = (
    Dialect::V1,
    &[
        route!(POST "/v1/ns/instance" => instances::register),
        route!(DELETE "/v1/ns/instance" => instances::deregister),
        route!(GET "/v1/ns/instance" => overlays::get),
        route!(PUT "/v1/ns/instance" => overlays::update),
        route!(PUT "/v1/ns/instance/metadata/batch" => overlays::batch_metadata),
        route!(DELETE "/v1/ns/instance/metadata/batch" => overlays::batch_metadata),
        route!(PUT "/v1/ns/health/instance" => overlays::set_health),
        route!(POST "/v1/ns/service" => services::create),
        route!(PUT "/v1/ns/service" => services::update),
        route!(DELETE "/v1/ns/service" => services::delete),
        route!(GET "/v1/ns/service" => services::get),
        route!(PATCH "/v1/ns/instance" => overlays::patch),
        route!(GET "/v1/ns/instance/list" => list::list),
        route!(PUT "/v1/ns/instance/beat" => instances::beat),
        route!(GET "/v1/ns/service/list" => services::names),
        route!(GET "/v1/ns/catalog/instances" => catalog::instances),
        route!(GET "/v1/ns/operator/metrics" => operator::metrics),
        route!(GET "/v1/ns/operator/switches" => operator::switches),
        route!(PUT "/v1/ns/operator/switches" => operator::set_switch),
        route!(GET "/v1/ns/ops/metrics" => operator::metrics),
        route!(GET "/v1/ns/ops/switches" => operator::switches),
        route!(PUT "/v1/ns/ops/switches" => operator::set_switch),
        route!(GET "/v1/ns/service/subscribers" => clients::subscriptions),
        route!(GET "/v1/ns/service/selector/types" => services::selector_types),
        route!(PUT "/v1/ns/cluster" => services::update_cluster),
        route!(GET "/v1/ns/health/checkers" => services::checkers),
        route!(PUT "/v1/ns/health" => overlays::set_health),
        route!(GET "/v1/ns/instance/statuses" => catalog::statuses),
        route!(POST "/v1/ns/instance/statuses" => catalog::statuses),
        route!(GET "/v1/ns/catalog/services" => catalog::services),
        route!(GET "/v1/ns/catalog/service" => catalog::service),
        route!(GET "/prometheus" => prometheus::targets),
        route!(GET "/prometheus/namespaceId/*" => prometheus::targets),
    ],
);

pub const V2: Table = (
    Dialect::Result,
    &[
        route!(POST "/v2/ns/instance" => instances::register),
        route!(DELETE "/v2/ns/instance" => instances::deregister),
        route!(GET "/v2/ns/instance" => overlays::get),
        route!(PUT "/v2/ns/instance" => overlays::update),
        route!(PUT "/v2/ns/instance/metadata/batch" => overlays::batch_metadata),
        route!(DELETE "/v2/ns/instance/metadata/batch" => overlays::batch_metadata),
        route!(PUT "/v2/ns/health/instance" => overlays::set_health),
        route!(POST "/v2/ns/service" => services::create),
        route!(PUT "/v2/ns/service" => services::update),
        route!(DELETE "/v2/ns/service" => services::delete),
        route!(GET "/v2/ns/service" => services::get),
        route!(PATCH "/v2/ns/instance" => overlays::patch),
        route!(GET "/v2/ns/instance/list" => list::list),
        route!(PUT "/v2/ns/instance/beat" => instances::beat),
        route!(GET "/v2/ns/service/list" => services::names),
        route!(GET "/v2/ns/catalog/instances" => catalog::instances),
        route!(GET "/v2/ns/operator/metrics" => operator::metrics),
        route!(GET "/v2/ns/operator/switches" => operator::switches),
        route!(PUT "/v2/ns/operator/switches" => operator::set_switch),
        route!(GET "/v2/ns/ops/metrics" => operator::metrics),
        route!(GET "/v2/ns/ops/switches" => operator::switches),
        route!(PUT "/v2/ns/ops/switches" => operator::set_switch),
        route!(GET "/v2/ns/client/list" => clients::ids),
        route!(GET "/v2/ns/client" => clients::summary),
        route!(GET "/v2/ns/client/publish/list" => clients::published),
        route!(GET "/v2/ns/client/subscribe/list" => clients::subscribed),
        route!(GET "/v2/ns/client/service/publisher/list" => clients::publishers),
        route!(GET "/v2/ns/client/service/subscriber/list" => clients::subscribers),
    ],
);

pub const V3: Table = (
    Dialect::Result,
    &[
        route!(POST "/v3/client/ns/instance" => instances::register_or_beat),
        route!(DELETE "/v3/client/ns/instance" => instances::deregister),
        route!(GET "/v3/client/ns/instance/list" => list::hosts),
        route!(POST "/v3/admin/ns/instance" => instances::register),
        route!(DELETE "/v3/admin/ns/instance" => instances::deregister),
        route!(GET "/v3/admin/ns/instance" => overlays::get),
        route!(PUT "/v3/admin/ns/instance" => overlays::update),
        route!(PUT "/v3/admin/ns/instance/metadata/batch" => overlays::batch_metadata),
        route!(DELETE "/v3/admin/ns/instance/metadata/batch" => overlays::batch_metadata),
        route!(PUT "/v3/admin/ns/health/instance" => overlays::set_health),
        route!(POST "/v3/admin/ns/service" => services::create),
        route!(PUT "/v3/admin/ns/service" => services::update),
        route!(DELETE "/v3/admin/ns/service" => services::delete),
        route!(GET "/v3/admin/ns/service" => services::get),
        route!(PUT "/v3/admin/ns/instance/partial" => overlays::patch),
        route!(DELETE "/v3/admin/ns/instance/overlay" => overlays::clear),
        route!(GET "/v3/admin/ns/instance/list" => catalog::instances),
        route!(GET "/v3/admin/ns/service/list" => catalog::services),
        route!(GET "/v3/admin/ns/ops/metrics" => operator::metrics),
        route!(GET "/v3/admin/ns/ops/switches" => operator::switches),
        route!(PUT "/v3/admin/ns/ops/switches" => operator::set_switch),
        route!(GET "/v3/admin/ns/service/subscribers" => clients::subscriptions),
        route!(GET "/v3/admin/ns/service/selector/types" => services::selector_types),
        route!(PUT "/v3/admin/ns/cluster" => services::update_cluster),
        route!(GET "/v3/admin/ns/health/checkers" => services::checkers),
        route!(GET "/v3/admin/ns/client/list" => clients::ids),
        route!(GET "/v3/admin/ns/client" => clients::summary),
        route!(GET "/v3/admin/ns/client/publish/list" => clients::published),
        route!(GET "/v3/admin/ns/client/subscribe/list" => clients::subscribed),
        route!(GET "/v3/admin/ns/client/service/publisher/list" => clients::publishers),
        route!(GET "/v3/admin/ns/client/service/subscriber/list" => clients::subscribers),
    ],
);

#[cfg(any(test, fuzzing))]
pub fn fuzz(params: &super::params::Params) -> bool {
    use crate::model::Checker;
    let _ = (read::key(params), read::address(params), read::cluster(params));
    let _ = (read::weight(params), read::paging(params, 10));
    if let Ok(Checker::Http(check)) = settings::read_checker(params) {
        let _ = check.request();
    }
    let metadata = read::metadata(params).inspect(|given| _ = given.as_ref().map(|it| it.to_map()));
    metadata.is_ok() & settings::read_selector(params).map(|it| settings::selector(&it)).is_ok()
}
