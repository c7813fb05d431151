//! The data folder.

use std::fmt::Result;

use nacre_storage::Store;

use super::Sheet;
use crate::metrics;

pub fn write(sheet: &mut Sheet, store: &Store) -> Result {
    let usage = store.usage();
    let parts = [("sled", usage.sled), ("log", usage.log), ("snapshots", usage.snapshots)];
    sheet.gauges(
        "nacre_store_disk_bytes",
        "What each part of the data folder takes.",
        parts.map(|(part, bytes)| ([("part", part)], bytes)),
    )?;
    sheet.gauge(
        "nacre_store_data_bytes",
        "The data as of the last checkpoint, compressed.",
        usage.data,
    )?;
    sheet.gauge(
        "nacre_store_pending_bytes",
        "Changes that wait for a checkpoint.",
        usage.pending,
    )?;
    sheet.gauge(
        "nacre_store_reserve_bytes",
        "Writes are refused while less is free.",
        usage.reserve,
    )?;
    match store.free_bytes() {
        Ok(free) => {
            sheet.gauge("nacre_store_free_bytes", "Room on the data folder's disk.", free)?
        }
        Err(error) => tracing::warn!(%error, "cannot read the free space"),
    }
    sheet.gauge(
        "nacre_store_snapshot_timestamp_seconds",
        "The time of the last change in the newest snapshot, or 0.",
        usage.snapshot_time_ms.unwrap_or(0) / 1000,
    )?;
    sheet.histogram(
        "nacre_store_sync_seconds",
        "From appending to the log to its sync.",
        &metrics::LOG_SYNCS,
    )?;
    sheet.counter(
        "nacre_store_damage_found",
        "Damaged parts that scrubs found.",
        metrics::DAMAGE_FOUND.get(),
    )?;
    sheet.counter(
        "nacre_store_upkeep_failures",
        "Snapshots, rebuilds, scrubs and scheduled backups that failed.",
        metrics::UPKEEP_FAILURES.get(),
    )
}
