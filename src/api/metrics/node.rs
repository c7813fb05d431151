//! The node itself.

use std::fmt::Result;

use super::Sheet;
use crate::api::App;
use crate::metrics;

pub fn write(sheet: &mut Sheet, _: &App) -> Result {
    sheet.gauges(
        "nacre_build_info",
        "The version.",
        [([("version", env!("CARGO_PKG_VERSION"))], 1)],
    )?;
    let logged = [("error", &metrics::LOGGED_ERRORS), ("warn", &metrics::LOGGED_WARNINGS)];
    sheet.counters(
        "nacre_log_messages",
        "Messages logged, with those dropped as repeats.",
        logged.map(|(level, counter)| ([("level", level)], counter.get())),
    )
}
