//! One workload at one size: its server, and the costs found so far.

use std::time::Duration;

use anyhow::{Context, Result};

use super::table::{Cost, Judged};
use crate::client::Address;
use crate::rows::{Figure, Run, Sample};
use crate::server::machine::{Cores, Usage};
use crate::server::{Server, random};

const LOOP_TIME: Duration = Duration::from_millis(400);

pub struct Trial {
    pub server: Server,
    pub cores: Cores,
    pub size: usize,
    pub address: Address,
    pub costs: Vec<Cost>,
}

impl Trial {
    pub fn new(server: Server, cores: Cores, size: usize) -> Self {
        Self { address: server.addresses()[0], server, cores, size, costs: Vec::new() }
    }

    /// For a closed loop. Each has names of its own.
    pub fn run(&self) -> Run {
        Run {
            nodes: vec![self.address],
            processes: self.server.process_ids(),
            start_time: None,
            duration: LOOP_TIME,
            crowd: 1,
            id: random() as u32,
        }
    }

    pub fn usage(&self) -> Result<Usage> {
        Usage::of(&self.server.process_ids())
    }

    pub fn note(&mut self, label: &str, value: f64, unit: &'static str, judged: Judged) {
        self.costs.push(Cost { label: label.to_owned(), value, unit, judged });
    }

    /// Notes the CPU time of one of the `units` that the server has worked through since `before`.
    pub fn note_cpu(&mut self, label: &str, before: &Usage, units: usize) -> Result<()> {
        let micros = (self.usage()?.cpu - before.cpu).as_secs_f64() * 1e6;
        self.note(label, micros / units as f64, " µs", Judged::ByRatio);
        Ok(())
    }

    /// Does `work`, and notes the CPU time of one of its `units`.
    pub async fn time<T>(
        &mut self,
        label: &str,
        units: usize,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let before = self.usage()?;
        let result = work.await.with_context(|| label.to_owned())?;
        self.note_cpu(label, &before, units)?;
        Ok(result)
    }

    /// Notes the CPU time of one unit from a closed loop whose every operation has so many `units`.
    pub fn note_loop(&mut self, label: &str, units: usize, sample: &Sample) -> Result<()> {
        let micros = figure(sample, Figure::CpuPerOperation)?;
        self.note(label, micros / units as f64, " µs", Judged::ByRatio);
        Ok(())
    }
}

pub fn figure(sample: &Sample, wanted: Figure) -> Result<f64> {
    let found = sample.iter().find(|(figure, _)| *figure == wanted);
    Ok(found.with_context(|| format!("{wanted:?} was not measured"))?.1)
}
