//! Migration from another server. `source` reads it, in the process of `nacre migrate`; the
//! operations here decide what to do with each thing that was read, and write it.

pub mod source;
mod wanted;

use std::sync::Arc;

use futures_util::future::join_all;

pub use wanted::{Past, Wanted};

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::config::Retention;
use crate::model::{Error, Limits, Result, check_length};
use crate::state::{Adoption, Command, Origin, Outcome, Receipt, State, Thing, Work};

pub const MOST_ITEMS: usize = 1000;

pub struct Migrations {
    state: Arc<State>,
    cluster: Arc<Cluster>,
    limits: Limits,
    retention: Retention,
}

pub struct Item {
    pub origin: Origin,
    pub thing: Thing,
    /// `None` if the source no longer has it.
    pub wanted: Option<Wanted>,
    pub cursor: u64,
}

#[derive(Clone, Copy)]
pub struct Manner {
    pub dry_run: bool,
    pub overwrite: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Added,
    Updated,
    Removed,
    Same,
    /// It has changed only here.
    Kept,
    /// It has changed on both sides, or was here first.
    Conflict,
}

pub struct Memory {
    pub receipts: Vec<(Origin, Receipt)>,
    pub most_versions: u64,
    pub most_bytes: usize,
}

impl Migrations {
    pub fn new(
        state: Arc<State>,
        cluster: Arc<Cluster>,
        limits: Limits,
        retention: Retention,
    ) -> Self {
        Self { state, cluster, limits, retention }
    }

    /// What has been copied from `source` so far.
    pub async fn recall(&self, caller: &Caller, source: String) -> Result<Memory> {
        caller.require(Action::Read, Resource::Server)?;
        self.cluster.catch_up().await?;
        let state = self.state.clone();
        let receipts = tokio::task::spawn_blocking(move || state.receipts(&source));
        Ok(Memory {
            receipts: receipts.await.map_err(Error::internal)??,
            most_versions: self.retention.versions,
            most_bytes: self.limits.config_bytes,
        })
    }

    /// Answers for each item. One that could not be decoded gets its own error back, and a fault
    /// of the server fails them all.
    pub async fn adopt(
        &self,
        caller: &Caller,
        items: Vec<Result<Item>>,
        manner: Manner,
    ) -> Result<Vec<Result<Fate>>> {
        caller.require(Action::Write, Resource::Server)?;
        if items.len() > MOST_ITEMS {
            let reason = format_args!("number more than the limit of {MOST_ITEMS}");
            return Err(Error::invalid("items", reason));
        }
        let kind = |item: &Result<Item>| item.as_ref().ok().map(|item| item.origin.kind);
        let (mut items, mut fates) = (items.into_iter().peekable(), Vec::new());
        // A thing may need one of the kind before it, so only neighbours of one kind go together.
        while let Some(stage) = items.peek().map(kind) {
            let together = std::iter::from_fn(|| items.next_if(|item| kind(item) == stage));
            let writes: Vec<_> =
                together.map(|item| self.adopt_one(caller, item, manner)).collect();
            for fate in join_all(writes).await {
                match fate {
                    Err(
                        fault @ (Error::Unavailable(_) | Error::Overloaded(_) | Error::Internal(_)),
                    ) => {
                        return Err(fault);
                    }
                    fate => fates.push(fate),
                }
            }
        }
        Ok(fates)
    }

    async fn adopt_one(&self, caller: &Caller, item: Result<Item>, manner: Manner) -> Result<Fate> {
        let Item { origin, thing, wanted, cursor } = item?;
        check_length("source", &origin.source, 300)?;
        let here = thing.digest_in(&self.state.view())?;
        let there = match &wanted {
            None => None,
            Some(Wanted::UserWithoutPassword) if here.is_some() => return Ok(Fate::Same),
            Some(wanted) => Some(wanted.digest(&self.limits)?),
        };
        let receipt = self.state.receipt(&origin)?;
        let then = receipt.map(|receipt| receipt.digest);
        let is_newer = receipt.is_none_or(|receipt| cursor > receipt.cursor);
        // A config that was changed and changed back differs only in its history.
        let has_news = here == then && is_newer && wanted.as_ref().is_some_and(Wanted::has_history);
        let mut fate = judge(here, there, then, manner.overwrite);
        if fate == Fate::Same && has_news {
            fate = Fate::Updated;
        }
        let note: Box<str> = format!("migrated from {}", origin.source).into();
        // Deleting a config also stops the gray versions that were started here.
        if let (Fate::Removed, false, Thing::Config(key)) = (fate, manner.overwrite, &thing)
            && self.state.view().grays_of(key).iter().any(|gray| gray.head.latest.note != note)
        {
            fate = Fate::Conflict;
        }
        let work = match fate {
            Fate::Kept | Fate::Conflict => return Ok(fate),
            Fate::Same if here == then && (!is_newer || here.is_none()) => return Ok(fate),
            Fate::Same => Work::Nothing,
            Fate::Added | Fate::Updated | Fate::Removed => {
                let writer = wanted::Writer {
                    author: caller.author(),
                    note,
                    keep_versions: self.retention.versions,
                };
                writer.work(thing.clone(), wanted, here.is_some())?
            }
        };
        if manner.dry_run {
            return Ok(fate);
        }
        let cursor = cursor.max(receipt.map_or(0, |receipt| receipt.cursor));
        let adoption =
            Adoption { origin, thing, seen: here, work, cursor, author: caller.author() };
        Ok(match self.cluster.propose(Command::Adopt(Box::new(adoption))).await? {
            Outcome::Changed => fate,
            Outcome::Unchanged => Fate::Same,
        })
    }
}

/// Compares a thing as it is `here`, as it is `there` in the source, and as it was `then`, when it
/// was last copied. `None` means that it does not exist, or did not.
fn judge<T: PartialEq>(
    here: Option<T>,
    there: Option<T>,
    then: Option<T>,
    overwrite: bool,
) -> Fate {
    if here == there {
        return Fate::Same;
    }
    if here != then && !overwrite {
        return if there == then { Fate::Kept } else { Fate::Conflict };
    }
    match (here, there) {
        (None, _) => Fate::Added,
        (_, None) => Fate::Removed,
        _ => Fate::Updated,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_untouched_here_is_written() {
        let states = [None, Some('a'), Some('b'), Some('c')];
        for n in 0..64 {
            let [here, there, then] = [n % 4, n / 4 % 4, n / 16].map(|n| states[n]);
            let writes = |overwrite| {
                let fate = judge(here, there, then, overwrite);
                [Fate::Added, Fate::Updated, Fate::Removed].contains(&fate)
            };
            assert_eq!(writes(false), here != there && here == then);
            assert_eq!(writes(true), here != there);
        }
    }
}
