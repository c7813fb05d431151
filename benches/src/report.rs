//! The Markdown table: one line for each figure of each row.

use crate::rows::{Figure, Row, Sample, Target};
use crate::stats::median;

const ABSENT: &str = "-";

/// What one server did in one row.
#[derive(Default)]
pub struct Outcome {
    pub samples: Vec<Sample>,
    /// One failed round fails the row: a median of the others would hide it.
    pub failure: Option<String>,
}

impl Outcome {
    fn figures(&self) -> impl Iterator<Item = (Figure, f64)> {
        self.samples.iter().flatten().copied()
    }

    fn median(&self, figure: Figure) -> Option<f64> {
        let values: Vec<f64> =
            self.figures().filter(|&(of, _)| of == figure).map(|(_, value)| value).collect();
        median(&values).filter(|_| self.failure.is_none())
    }

    fn cell(&self, figure: Figure) -> String {
        match self.median(figure) {
            Some(value) => quantity(figure, value),
            None if self.failure.is_some() => "failed".to_owned(),
            None => ABSENT.to_owned(),
        }
    }
}

pub fn header(server: &str) -> String {
    format!(
        "| Workload | Figure | {server} | Peer | Ratio | Target | Met |\n|---|---|--:|--:|--:|--:|---|"
    )
}

pub fn lines(row: &Row, nacre: &Outcome, peer: &Outcome) -> String {
    let measured = nacre.figures().chain(peer.figures()).map(|(figure, _)| figure);
    let mut figures = Vec::new();
    for figure in row.targets.iter().map(|&(figure, _)| figure).chain(measured) {
        if !figures.contains(&figure) {
            figures.push(figure);
        }
    }
    let line = |(index, figure): (usize, Figure)| {
        let ours = nacre.median(figure);
        let ratio =
            ours.zip(peer.median(figure)).and_then(|(ours, theirs)| ratio(figure, ours, theirs));
        let (target, met) = match row.targets.iter().find(|&&(of, _)| of == figure) {
            Some(&(_, Target::Times(times))) => {
                (format!("{times}x"), verdict(ratio.map(|ratio| ratio >= times)))
            }
            Some(&(_, Target::Under(limit))) => (
                format!("under {limit}{}", describe(figure).1),
                verdict(ours.map(|ours| ours < limit)),
            ),
            None => (String::new(), ""),
        };
        let title = if index == 0 { row.title } else { "" };
        let ratio = ratio.map_or(ABSENT.to_owned(), |ratio| format!("{}x", number(ratio)));
        let (label, nacre, peer) = (describe(figure).0, nacre.cell(figure), peer.cell(figure));
        format!("| {title} | {label} | {nacre} | {peer} | {ratio} | {target} | {met} |\n")
    };
    figures.into_iter().enumerate().map(line).collect()
}

/// One run's figures, for the progress log.
pub fn summary(sample: &Sample) -> String {
    let parts = sample
        .iter()
        .map(|&(figure, value)| format!("{} {}", describe(figure).0, quantity(figure, value)));
    parts.collect::<Vec<_>>().join(", ")
}

/// How many times better Nacre is.
fn ratio(figure: Figure, nacre: f64, peer: f64) -> Option<f64> {
    match figure {
        Figure::LatencySamples => None,
        Figure::Rate => Some(nacre / peer),
        _ => Some(peer / nacre),
    }
}

fn verdict(met: Option<bool>) -> &'static str {
    met.map_or(ABSENT, |met| if met { "yes" } else { "**no**" })
}

/// The label and the unit.
fn describe(figure: Figure) -> (&'static str, &'static str) {
    match figure {
        Figure::CpuPerOperation => ("CPU per operation", " µs"),
        Figure::Rate => ("operations", "/s"),
        Figure::MedianLatency => ("median", " ms"),
        Figure::P99Latency => ("p99", " ms"),
        Figure::LatencySamples => ("samples a round", ""),
        Figure::Memory => ("memory", " MiB"),
        Figure::CpuAtRest => ("CPU at rest", "%"),
        Figure::Threads => ("threads", ""),
        Figure::StartTime => ("time", " ms"),
    }
}

fn quantity(figure: Figure, value: f64) -> String {
    match describe(figure).1 {
        "" => format!("{value:.0}"),
        unit => format!("{}{unit}", number(value)),
    }
}

pub fn number(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::ROWS;

    fn outcome(figure: Figure, values: &[f64]) -> Outcome {
        Outcome {
            samples: values.iter().map(|&value| vec![(figure, value)]).collect(),
            failure: None,
        }
    }

    /// The cells after the title and the label.
    fn cells(name: &str, nacre: &Outcome, peer: &Outcome) -> String {
        let row = ROWS.iter().find(|row| row.name == name).unwrap();
        lines(row, nacre, peer).splitn(4, '|').last().unwrap().trim().to_owned()
    }

    #[test]
    fn less_cpu_is_better() {
        let cpu = |values| outcome(Figure::CpuPerOperation, values);
        let line = cells("grpc-register", &cpu(&[90.0, 20.0, 19.0]), &cpu(&[46.0]));
        assert_eq!(line, "20.0 µs | 46.0 µs | 2.30x | 2x | yes |");
    }

    #[test]
    fn a_higher_rate_is_better() {
        let rate = |values| outcome(Figure::Rate, values);
        let line = cells("grpc-publish", &rate(&[12_000.0]), &rate(&[6000.0]));
        assert_eq!(line, "12000/s | 6000/s | 2.00x | 2.5x | **no** |");
    }

    #[test]
    fn only_an_absolute_target_is_judged_without_a_peer() {
        let none = Outcome::default();
        assert_eq!(
            cells("start", &outcome(Figure::StartTime, &[30.0]), &none),
            "30.0 ms | - | - | under 50 ms | yes |"
        );
        assert_eq!(
            cells("idle", &outcome(Figure::Memory, &[9.0]), &none),
            "9.00 MiB | - | - | 1x | - |"
        );
    }

    #[test]
    fn a_failed_round_hides_the_good_ones() {
        let failed = Outcome {
            failure: Some("wrong content".to_owned()),
            ..outcome(Figure::Memory, &[1.0])
        };
        assert_eq!(
            cells("idle", &failed, &outcome(Figure::Memory, &[22.0])),
            "failed | 22.0 MiB | - | 1x | - |"
        );
    }
}
