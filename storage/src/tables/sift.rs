//! Testing many rows at once, for about the cost of unpacking their pages.

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use super::{
    Frozen,
    base::Page,
    frozen::{Change, merge},
};
use crate::{Error, block::Block};

/// What a thread takes at a time: enough that two seldom load the same leaf of sled.
const PAGES_A_TURN: usize = 128;
/// Leaves a larger machine's other cores to clients.
const MOST_THREADS: usize = 4;

/// Neighbouring keys, by their places in the caller's list, and the page that they would be in.
struct Run<'a> {
    page: Option<&'a Page>,
    keys: Range<usize>,
}

impl Frozen {
    /// For each of `keys`, which must rise strictly: whether its value passes `test`, or `None` if
    /// it has none. Each page is unpacked once, on one of several threads.
    pub fn sift<K: AsRef<[u8]> + Sync>(
        &self,
        keys: &[K],
        test: impl Fn(usize, &[u8]) -> bool + Sync,
    ) -> Result<Vec<Option<bool>>, Error> {
        let (mut runs, changes) = (self.runs(keys), self.changes(&[]));
        // sled reads a whole leaf for any value in it, and its cache is small.
        runs.sort_unstable_by_key(|run| run.page.map(|page| page.extent.id));
        let next_turn = AtomicUsize::new(0);
        let work = || {
            let mut found = Vec::new();
            while let Some(turn) = runs.chunks(PAGES_A_TURN).nth(next_turn.fetch_add(1, Relaxed)) {
                for run in turn {
                    self.read(run, keys, &changes, |at, value| found.push((at, test(at, value))))?;
                }
            }
            Ok::<_, Error>(found)
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min(MOST_THREADS).min(runs.len().div_ceil(PAGES_A_TURN));
        thread::scope(|scope| {
            // If a thread cannot be had, the others do its share.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let joined = helpers.into_iter().map(|helper| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            let mut verdicts = vec![None; keys.len()];
            for found in std::iter::once(work()).chain(joined) {
                found?.into_iter().for_each(|(at, passes)| verdicts[at] = Some(passes));
            }
            Ok(verdicts)
        })
    }

    fn runs(&self, keys: &[impl AsRef<[u8]>]) -> Vec<Run<'_>> {
        let pages = self.base.as_ref().map_or(&[][..], |base| &base.pages);
        let (mut runs, mut start) = (Vec::new(), 0);
        while let Some(first) = keys.get(start) {
            let number = self.base.as_ref().and_then(|base| base.locate(first.as_ref()));
            let following = pages.get(number.map_or(0, |number| number + 1));
            let is_before =
                |key: &[u8]| following.is_none_or(|page| *key < *page.outline.first_key);
            let count = keys[start..].iter().take_while(|key| is_before(key.as_ref())).count();
            let page = number.map(|number| &pages[number]);
            let page = page.filter(|page| page.may_hold(first.as_ref()));
            runs.push(Run { page, keys: start..start + count });
            start += count;
        }
        runs
    }

    fn read(
        &self,
        run: &Run,
        keys: &[impl AsRef<[u8]>],
        changes: &[Change],
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        let key = |at: usize| keys[at].as_ref();
        let changes = &changes[changes.partition_point(|it| it.0 < key(run.keys.start))..];
        let changes = &changes[..changes.partition_point(|it| it.0 <= key(run.keys.end - 1))];
        let block = self.base.as_ref().zip(run.page).map(|(base, page)| base.unpack(page));
        let mut wanted = run.keys.clone().peekable();
        merge(block.transpose()?.iter().flat_map(Block::rows), changes, |(present, value)| {
            while let Some(at) = wanted.next_if(|&at| key(at) <= present) {
                if key(at) == present {
                    visit(at, value);
                }
            }
            Ok(())
        })
    }
}
