//! Bounds how much each statement in the code may log. No clock, no I/O.

use std::hash::Hash;
use std::time::{Duration, Instant};

use super::line::Line;
use crate::model::Map;

const WINDOW: Duration = Duration::from_secs(60);
/// The lower limit on equal lines keeps one lasting fault from hiding another that the same statement reports.
const MOST_EQUAL: usize = 5;
const MOST_LINES: usize = 50;

pub struct Repeats<Site>(Map<Site, Window>);

struct Window {
    ends: Instant,
    written: Vec<Line>,
    dropped: u64,
    last_dropped: Option<Line>,
}

impl<Site> Default for Repeats<Site> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<Site: Eq + Hash> Repeats<Site> {
    /// Gives the line back if it is to be written.
    pub fn admit(&mut self, site: Site, line: Line, now: Instant) -> Option<Line> {
        let fresh =
            || Window { ends: now + WINDOW, written: Vec::new(), dropped: 0, last_dropped: None };
        let window = self.0.entry(site).or_insert_with(fresh);
        if window.written.len() < MOST_LINES
            && window.written.iter().filter(|written| **written == line).count() < MOST_EQUAL
        {
            window.written.push(line.clone());
            return Some(line);
        }
        window.dropped += 1;
        window.last_dropped = Some(line);
        None
    }

    /// Closes the windows that have ended by then, or all. Returns each one's last dropped line, with the count.
    pub fn close(&mut self, ended_by: Option<Instant>) -> Vec<Line> {
        let ended = self.0.extract_if(|_, window| ended_by.is_none_or(|now| window.ends <= now));
        let summary = |(_, window): (Site, Window)| {
            let mut line = window.last_dropped?;
            line.fields.push(("similar_dropped", window.dropped.into()));
            Some(line)
        };
        ended.filter_map(summary).collect()
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_flood_is_cut_and_counted_and_hides_no_other_message() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        let mut admits =
            |site, text: &str| repeats.admit(site, Line::new(Level::WARN, text), now).is_some();
        assert_eq!((0..100).filter(|_| admits(1, "same")).count(), MOST_EQUAL);
        assert!(admits(1, "other"));
        assert_eq!((0..100).filter(|n| admits(2, &n.to_string())).count(), MOST_LINES);
        assert!(admits(3, "same"));

        assert_eq!(repeats.close(Some(now + WINDOW / 2)), []);
        let mut counts: Vec<_> = repeats
            .close(Some(now + WINDOW))
            .iter()
            .map(|line| line.fields[0].1.as_u64())
            .collect();
        counts.sort();
        assert_eq!(counts, [Some(50), Some(95)]);
        assert!(repeats.admit(1, Line::new(Level::WARN, "same"), now + WINDOW).is_some());
    }
}
