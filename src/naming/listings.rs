//! The listings that were made lately, within one budget for all services.

use std::sync::{Arc, Weak};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use super::{Filter, Listing};
use crate::model::ServiceKey;

const BUDGET_BYTES: u64 = 64 << 20;
const SHARDS: usize = 4;
/// A larger listing counts as this much, or it could not be kept and would be made again for each subscriber.
const HEAVIEST_BYTES: u64 = BUDGET_BYTES / SHARDS as u64 / 4;

/// Stands for one version of one service. Its listings are kept only while the service holds it.
#[derive(Default)]
pub(super) struct Edition(Arc<()>);

type Question = (ServiceKey, Filter);
type Kept = (Weak<()>, Arc<Listing>);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Question, Kept> for ByBytes {
    /// With the encoding that is about to be added.
    fn weight(&self, (key, filter): &Question, (_, listing): &Kept) -> u64 {
        let bytes = 640 + 2 * filter.clusters.as_str().len() + listing.encoded_bytes(key);
        (bytes as u64).min(HEAVIEST_BYTES)
    }
}

pub(super) struct Listings(Cache<Question, Kept, ByBytes>);

impl Default for Listings {
    fn default() -> Self {
        let options = OptionsBuilder::new()
            .shards(SHARDS)
            .estimated_items_capacity(16_384)
            .weight_capacity(BUDGET_BYTES)
            .build()
            .expect("the options are constants");
        Self(Cache::with_options(options, ByBytes, Default::default(), DefaultLifecycle::default()))
    }
}

impl Listings {
    /// Call it under the service's lock, so that a listing is made once.
    pub fn get_or_make(
        &self,
        question: Question,
        edition: &Edition,
        make: impl FnOnce() -> Listing,
    ) -> Arc<Listing> {
        let is_current = |kept: &Kept| kept.0.as_ptr() == Arc::as_ptr(&edition.0);
        if let Some((_, listing)) = self.0.get(&question).filter(is_current) {
            return listing;
        }
        let listing = Arc::new(make());
        self.0.insert(question, (Arc::downgrade(&edition.0), listing.clone()));
        listing
    }

    /// Without it, services that come and go would in time fill the whole budget.
    pub fn drop_outdated(&self) {
        self.0.retain(|_, (edition, _)| edition.strong_count() > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Address, Instance, Kind};
    use crate::naming::Host;

    #[test]
    fn the_budget_holds_and_the_newest_listing_is_shared_however_large() {
        let instance = Arc::new(Instance::at(Address::new("127.0.0.1", 80).unwrap()));
        let host = Host { instance, kind: Kind::Ephemeral, origin: None };
        let listings = Listings::default();
        for number in 0..100 {
            let key = ServiceKey::new("", "", &format!("{number:0500}")).unwrap();
            let (edition, hosts) = (Edition::default(), [1, 1000, 12_000][number % 3]);
            let get = |edition: &Edition| {
                let make = || Listing::select(vec![host.clone(); hosts], None, &Filter::default());
                listings.get_or_make((key.clone(), Filter::default()), edition, make)
            };
            let first = get(&edition);
            assert!(Arc::ptr_eq(&first, &get(&edition)));
            assert!(!Arc::ptr_eq(&first, &get(&Edition::default())));
            assert!(listings.0.weight() <= BUDGET_BYTES);
        }
        assert!(listings.0.len() < 100);
    }

    #[test]
    fn only_the_listings_of_editions_that_have_gone_are_dropped() {
        let (listings, mut editions) = (Listings::default(), Vec::new());
        let made = ["stays", "goes"].map(|name| {
            let question = (ServiceKey::new("", "", name).unwrap(), Filter::default());
            let edition = editions.push_mut(Edition::default());
            Arc::downgrade(&listings.get_or_make(question, edition, Listing::default))
        });
        editions.pop();
        listings.drop_outdated();
        assert_eq!(made.map(|listing| listing.strong_count()), [1, 0]);
    }
}
