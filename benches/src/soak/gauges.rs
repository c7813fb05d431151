//! Samples what each node uses, and judges whether it has levelled off.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use crate::report::number;
use crate::server::Server;
use crate::server::machine::{Usage, disk_bytes};
use crate::stats::median;

const PERIOD: Duration = Duration::from_secs(2);
/// sled's dead space comes and goes by a fifth, so it is judged as part of the folder. A leak of stored rows shows far
/// more sharply in the snapshots.
const SLED: &str = "Of that sled, MiB";
const FIGURES: [&str; 6] = [
    "Memory, MiB",
    "Data folder, MiB",
    SLED,
    "Newest snapshot, KiB",
    "Open files",
    "CPU, % of a core",
];

pub struct Gauges(Vec<Node>);

struct Node {
    process: u32,
    folder: PathBuf,
    cpu: (Duration, Instant),
    samples: Vec<[f64; FIGURES.len()]>,
}

impl Gauges {
    pub fn new(server: &Server) -> Self {
        let node = |(process, folder)| Node {
            process,
            folder,
            cpu: (Duration::ZERO, Instant::now()),
            samples: Vec::new(),
        };
        Self(server.process_ids().into_iter().zip(server.data_folders()).map(node).collect())
    }

    pub async fn watch(&mut self, time: Duration) -> Result<()> {
        let (start, mut reported) = (Instant::now(), 0);
        while start.elapsed() < time {
            sleep(PERIOD).await;
            let samples = self.0.iter_mut().map(Node::sample).collect::<Result<Vec<_>>>()?;
            let minute = start.elapsed().as_secs() / 60;
            if minute > reported {
                reported = minute;
                let figures = FIGURES.iter().enumerate().map(|(index, name)| {
                    format!("{name}: {:.0?}", Vec::from_iter(samples.iter().map(|it| it[index])))
                });
                eprintln!("minute {minute}. {}", Vec::from_iter(figures).join(". "));
            }
        }
        Ok(())
    }

    /// The Markdown table, and whether all in it is flat.
    pub fn table(&self) -> (String, bool) {
        let mut table = "| Figure | Node | First third | Second | Last | Peak | Verdict |\n|---|--:|--:|--:|--:|--:|---|\n".to_owned();
        let mut all_flat = true;
        for (index, name) in FIGURES.iter().enumerate() {
            for (place, node) in (1..).zip(&self.0) {
                let values = Vec::from_iter(node.samples.iter().map(|sample| sample[index]));
                let (thirds, peak) = (thirds(&values), values.iter().copied().fold(0.0, f64::max));
                let verdict = match *name {
                    SLED => "",
                    _ if is_flat(thirds) => "flat",
                    _ => {
                        all_flat = false;
                        "**grows**"
                    }
                };
                let (name, cells) =
                    (if place == 1 { name } else { "" }, thirds.map(number).join(" | "));
                table +=
                    &format!("| {name} | {place} | {cells} | {} | {verdict} |\n", number(peak));
            }
        }
        table += "\nEach third is its median. Flat means that the last is at most 5% and 2 above the second.\n";
        (table, all_flat)
    }
}

impl Node {
    fn sample(&mut self) -> Result<[f64; FIGURES.len()]> {
        let mib = |name| {
            disk_bytes(&self.folder.join(name)).map(|bytes| bytes as f64 / f64::from(1 << 20))
        };
        let (usage, (cpu, since)) = (Usage::of(&[self.process])?, self.cpu);
        let mut snapshots = fs::read_dir(self.folder.join("snapshots"))?
            .map(|entry| entry.map(|it| it.path()))
            .collect::<Result<Vec<_>, _>>()?;
        snapshots.retain(|path| path.extension().is_some_and(|it| it == "snapshot"));
        let newest_snapshot = snapshots.into_iter().max();
        self.cpu = (usage.cpu, Instant::now());
        Ok(*self.samples.push_mut([
            usage.resident_mib,
            mib("")?,
            mib("sled")?,
            newest_snapshot.map_or(Ok(0), |path| disk_bytes(&path))? as f64 / 1024.0,
            fs::read_dir(format!("/proc/{}/fd", self.process))?.count() as f64,
            (usage.cpu - cpu).div_duration_f64(since.elapsed()) * 100.0,
        ]))
    }
}

/// Medians, since checkpoints and snapshots make saw teeth.
fn thirds(values: &[f64]) -> [f64; 3] {
    [0, 1, 2].map(|third| {
        median(&values[values.len() * third / 3..values.len() * (third + 1) / 3])
            .unwrap_or(f64::NAN)
    })
}

/// The first third is left for caches and bounds to fill.
fn is_flat([_, second, last]: [f64; 3]) -> bool {
    last <= second * 1.05 + 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saw_teeth_and_a_warm_up_are_flat_but_a_slow_leak_is_not() {
        let judge = |shape: fn(f64) -> f64| {
            is_flat(thirds(&Vec::from_iter((0..600).map(f64::from).map(shape))))
        };
        assert!(judge(|time| 40.0 + time % 25.0));
        assert!(judge(|time| time.min(150.0)));
        assert!(!judge(|time| 40.0 + time % 25.0 + time / 25.0));
        assert!(!is_flat(thirds(&[])));
    }
}
