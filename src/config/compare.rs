//! How the configs of two namespaces differ.

use std::cmp::Ordering;

use super::{Configs, Found, Query};
use crate::access::Caller;
use crate::model::{Namespace, Paging, Result};

/// Of content and attributes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    Different,
    OnlyHere,
    OnlyThere,
}

impl Configs {
    /// Each name that the caller may read on either side, in order. Where both have it, the config is the one `here`.
    pub async fn compare(
        &self,
        caller: &Caller,
        here: &Namespace,
        there: &Namespace,
    ) -> Result<Vec<(Found, Likeness)>> {
        let all = |namespace| self.search(caller, namespace, Query::default(), Paging::ALL);
        let (ours, theirs) = tokio::try_join!(all(here), all(there))?;
        self.off_thread(move |_| Ok(pair_up(ours.items, theirs.items))).await
    }
}

fn pair_up(ours: Vec<Found>, theirs: Vec<Found>) -> Vec<(Found, Likeness)> {
    let order = |a: &Found, b: &Found| a.key.parts()[1..].cmp(&b.key.parts()[1..]);
    let (mut theirs, mut all) = (theirs.into_iter().peekable(), Vec::new());
    for own in ours {
        while let Some(other) = theirs.next_if(|other| order(other, &own) == Ordering::Less) {
            all.push((other, Likeness::OnlyThere));
        }
        let is_same = |other: Found| {
            let (a, b) = (&own.head.latest, &other.head.latest);
            a.fingerprint == b.fingerprint && a.attributes == b.attributes
        };
        let likeness = match theirs.next_if(|other| order(other, &own).is_eq()).map(is_same) {
            Some(true) => Likeness::Same,
            Some(false) => Likeness::Different,
            None => Likeness::OnlyHere,
        };
        all.push((own, likeness));
    }
    all.extend(theirs.map(|other| (other, Likeness::OnlyThere)));
    all
}
