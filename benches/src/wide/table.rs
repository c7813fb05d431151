//! The Markdown table: one line for each cost of each workload, with a column for each size.

use super::Workload;
use crate::report::number;

pub const HEADER: &str = "| Workload | Figure | Usual | Larger | Largest | Ratio | Verdict |\n|---|---|--:|--:|--:|--:|---|";
pub const LEGEND: &str = "Times are the server's CPU unless they say otherwise. A ratio is the largest step in the \
    cost of one unit of work from a size to the next: 1 means that the cost follows the job, and from 2.5 it is marked.";
/// Caches alone can double the cost of a unit when there are ten times as many.
const STEEP: f64 = 2.5;

pub struct Cost {
    pub label: String,
    pub value: f64,
    pub unit: &'static str,
    pub judged: Judged,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Judged {
    /// It is the cost of one unit of work, and should not grow with the size.
    ByRatio,
    Under(f64),
    Not,
}

/// `columns` has one entry for each size that did not fail.
pub fn lines(workload: &Workload, columns: &[Vec<Cost>]) -> String {
    let size = |(index, size): (usize, &usize)| {
        format!("**{size}**{}", if index < columns.len() { "" } else { " failed" })
    };
    let sizes = cells(workload.sizes.iter().enumerate().map(size));
    let mut text = format!("| {} | **{}** | {sizes} | | |\n", workload.title, workload.counted);
    for (row, Cost { label, unit, judged, .. }) in columns.iter().take(1).flatten().enumerate() {
        let values: Vec<f64> = columns.iter().map(|costs| costs[row].value).collect();
        let shown = cells(values.iter().map(|&value| format!("{}{unit}", number(value))));
        let (ratio, verdict) = judge(*judged, &values, unit);
        text += &format!("| | {label} | {shown} | {ratio} | {verdict} |\n");
    }
    text
}

fn judge(judged: Judged, values: &[f64], unit: &str) -> (String, String) {
    let steepest = values.windows(2).map(|pair| pair[1] / pair[0]).reduce(f64::max);
    match (judged, steepest) {
        (Judged::ByRatio, Some(ratio)) => {
            (number(ratio), if ratio < STEEP { "" } else { "**grows**" }.to_owned())
        }
        (Judged::Under(limit), _) => {
            let met = if values.iter().all(|&value| value < limit) { "met" } else { "**missed**" };
            (String::new(), format!("under {limit}{unit}: {met}"))
        }
        _ => Default::default(),
    }
}

fn cells(texts: impl Iterator<Item = String>) -> String {
    let mut texts = Vec::from_iter(texts);
    texts.resize(3, String::new());
    texts.join(" | ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steepest_step_and_the_worst_size_decide() {
        let verdict = |judged, values: &[f64]| <[String; 2]>::from(judge(judged, values, " MiB"));
        assert_eq!(verdict(Judged::ByRatio, &[8.0, 4.0, 6.0]), ["1.50", ""]);
        assert_eq!(verdict(Judged::ByRatio, &[8.0, 2.0, 6.0]), ["3.00", "**grows**"]);
        assert_eq!(verdict(Judged::ByRatio, &[8.0]), ["", ""]);
        assert_eq!(verdict(Judged::Under(9.0), &[1.0, 8.0]), ["", "under 9 MiB: met"]);
        assert_eq!(verdict(Judged::Under(9.0), &[9.0, 8.0]), ["", "under 9 MiB: **missed**"]);
    }
}
