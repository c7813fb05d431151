//! The series that Nacos's own dashboards ask for, where Nacre has the same thing to report.

use std::fmt::Result;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Sheet, process};
use crate::api::App;
use crate::metrics::{self, Cause, Total};

/// Some of Nacos's figures cover only the recent past. Here that is the time between two scrapes, but no less than
/// this, so that a second scraper does not leave the first with nothing.
const SHORTEST_WINDOW: Duration = Duration::from_secs(10);

static WINDOW: Mutex<Option<Window>> = Mutex::new(None);

#[derive(Clone, Copy)]
struct Window {
    ended: Instant,
    pushes: Total,
    cpu: Option<process::HostCpu>,
    mean_push: Duration,
    longest_push: Duration,
    cpu_usage: Option<f64>,
}

impl Window {
    fn latest() -> Self {
        let mut window = WINDOW.lock();
        match *window {
            Some(last) if last.ended.elapsed() < SHORTEST_WINDOW => last,
            last => *window.insert(Self::after(last)),
        }
    }

    fn after(last: Option<Self>) -> Self {
        let (pushes, cpu) = (metrics::SERVICE_PUSHES.acked.total(), process::HostCpu::read());
        let before = last.map(|last| last.pushes).unwrap_or_default();
        Self {
            ended: Instant::now(),
            pushes,
            cpu,
            mean_push: (pushes.time - before.time)
                .div_f64((pushes.count - before.count).max(1) as f64),
            longest_push: metrics::SERVICE_PUSHES.take_longest(),
            cpu_usage: cpu
                .map(|now| now.usage_since(last.and_then(|last| last.cpu).unwrap_or_default())),
        }
    }
}

pub fn write(sheet: &mut Sheet, app: &App) -> Result {
    let (window, services) = (Window::latest(), app.naming.service_count() as u64);
    let counts = [
        ("core", "longConnection", metrics::SDK_CONNECTIONS.get()),
        ("config", "configCount", app.configs.count() as u64),
        ("config", "longPolling", metrics::LONG_POLLS.get()),
        ("config", "getConfig", metrics::CONFIG_READS.get()),
        ("config", "publish", metrics::CONFIG_PUBLISHES.get()),
        ("naming", "serviceCount", services),
        ("naming", "domCount", services),
        ("naming", "ipCount", metrics::INSTANCES.get()),
        ("naming", "subscriberCount", metrics::SUBSCRIPTIONS.get()),
        ("naming", "tcpHealthCheck", metrics::TCP_CHECKS.count()),
        ("naming", "httpHealthCheck", metrics::HTTP_CHECKS.count()),
        ("naming", "mysqlHealthCheck", metrics::MYSQL_CHECKS.count()),
        ("naming", "failedPush", metrics::SERVICE_PUSHES.failed.get()),
        ("naming", "leaderStatus", app.cluster.is_leader().into()),
    ];
    let times = [("avgPushCost", window.mean_push), ("maxPushCost", window.longest_push)];
    let monitor = (counts.into_iter().map(|(module, name, count)| (module, name, count as f64)))
        .chain(times.map(|(name, time)| ("naming", name, time.as_secs_f64() * 1e3)));
    sheet.gauges(
        "nacos_monitor",
        "Figures under their Nacos names. Costs are in milliseconds.",
        monitor.map(|(module, name, value)| ([("module", module), ("name", name)], value)),
    )?;
    let listeners = [("v1", &metrics::LONG_POLLS), ("v2", &metrics::SDK_LISTENERS)];
    sheet.gauges(
        "nacos_config_subscriber",
        "Waiting long polls (v1), and SDK connections that listen to configs (v2).",
        listeners.map(|(version, gauge)| ([("version", version)], gauge.get())),
    )?;
    sheet.counters(
        "nacos_exception",
        "Failures under their Nacos names.",
        [
            ("illegalArgument", Cause::Invalid.refusals()),
            ("nacos", Cause::Internal.refusals()),
            ("configNotify", &metrics::CONFIG_PUSHES.failed),
        ]
        .map(|(name, counter)| ([("name", name)], counter.get())),
    )?;
    sheet.histograms(
        "nacos_timer_seconds",
        "From sending a config's change notice to its ack.",
        [([("module", "config"), ("name", "notifyRt")], &metrics::CONFIG_PUSHES.acked)],
    )?;
    window.cpu_usage.map_or(Ok(()), |usage| {
        sheet.gauge("system_cpu_usage", "The busy part of the host's CPUs, from 0 to 1.", usage)
    })
}
