//! What the node holds, probes and logs.

use std::fmt::Result;

use super::Sheet;
use crate::api::App;
use crate::metrics;

pub fn write(sheet: &mut Sheet, app: &App) -> Result {
    sheet.gauges(
        "nacre_build_info",
        "The version.",
        [([("version", env!("CARGO_PKG_VERSION"))], 1)],
    )?;
    sheet.gauge("nacre_configs", "Configs in all namespaces.", app.configs.count())?;
    sheet.gauge("nacre_services", "Services in all namespaces.", app.naming.service_count())?;
    sheet.gauge(
        "nacre_instances",
        "Instances of both kinds, whichever node holds them.",
        metrics::INSTANCES.get(),
    )?;
    sheet.gauge(
        "nacre_subscriptions",
        "This node's clients' subscriptions to services.",
        metrics::SUBSCRIPTIONS.get(),
    )?;
    let results = [&metrics::TCP_CHECKS, &metrics::HTTP_CHECKS, &metrics::MYSQL_CHECKS]
        .into_iter()
        .flat_map(|checks| {
            [("passed", &checks.passed), ("failed", &checks.failed)].map(|(result, counter)| {
                ([("kind", checks.kind), ("result", result)], counter.get())
            })
        });
    sheet.counters("nacre_health_checks", "Probes of persistent instances.", results)?;
    let logged = [("error", &metrics::LOGGED_ERRORS), ("warn", &metrics::LOGGED_WARNINGS)];
    sheet.counters(
        "nacre_log_messages",
        "Messages logged, with those dropped as repeats.",
        logged.map(|(level, counter)| ([("level", level)], counter.get())),
    )
}
