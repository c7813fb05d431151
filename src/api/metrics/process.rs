//! The process and its host, as Linux reports them. Without `/proc` these series are absent.

use std::fmt::Result;

use procfs_core::process::{Stat, Status};
use procfs_core::{ExplicitSystemInfo, FromRead, FromReadSI, KernelStats, LoadAverage};

use super::Sheet;

/// The unit of times in `/proc`, whatever the kernel's own tick.
const TICKS_A_SECOND: u64 = 100;

pub fn write(sheet: &mut Sheet) -> Result {
    if let (Ok(stat), Some(host)) = (Stat::from_file("/proc/self/stat"), host()) {
        let seconds = |ticks| ticks as f64 / TICKS_A_SECOND as f64;
        sheet.counter(
            "process_cpu_seconds",
            "User and system CPU time.",
            seconds(stat.utime + stat.stime),
        )?;
        let started = host.btime as f64 + seconds(stat.starttime);
        sheet.gauge("process_start_time_seconds", "When the process started.", started)?;
    }
    if let Some(kib) = Status::from_file("/proc/self/status").ok().and_then(|status| status.vmrss) {
        sheet.gauge("process_resident_memory_bytes", "Memory in use.", kib << 10)?;
    }
    if let Ok(load) = LoadAverage::from_file("/proc/loadavg") {
        sheet.gauge("system_load_average_1m", "The host's load over a minute.", load.one)?;
    }
    Ok(())
}

fn host() -> Option<KernelStats> {
    // Parsing uses only the tick.
    let units = ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: TICKS_A_SECOND,
        page_size: 0,
        is_little_endian: cfg!(target_endian = "little"),
    };
    KernelStats::from_file("/proc/stat", &units).ok()
}

/// Ticks of all CPUs since the host started.
#[derive(Clone, Copy, Default)]
pub struct HostCpu {
    busy: u64,
    idle: u64,
}

impl HostCpu {
    pub fn read() -> Option<Self> {
        let cpu = host()?.total;
        let interrupts = cpu.irq.unwrap_or(0) + cpu.softirq.unwrap_or(0);
        Some(Self {
            busy: cpu.user + cpu.nice + cpu.system + interrupts,
            idle: cpu.idle + cpu.iowait.unwrap_or(0),
        })
    }

    pub fn usage_since(self, earlier: Self) -> f64 {
        let (busy, idle) =
            (self.busy.saturating_sub(earlier.busy), self.idle.saturating_sub(earlier.idle));
        busy as f64 / (busy + idle).max(1) as f64
    }
}
