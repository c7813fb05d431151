//! The instances that one connection holds in each service.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::model::{Address, Instance, ServiceKey, SmallMap};

/// In order of address.
pub(super) type Batch = SmallVec<Arc<Instance>, 1>;

#[derive(Default)]
pub(super) struct Registered {
    /// Nearly every batch is of one, and takes half the room here.
    singles: SmallMap<ServiceKey, Arc<Instance>>,
    several: SmallMap<ServiceKey, Batch, 0>,
    count: usize,
    latest: Option<Arc<Instance>>,
}

pub(super) fn place(batch: &[Arc<Instance>], address: &Address) -> Option<usize> {
    batch.binary_search_by(|instance| instance.address.cmp(address)).ok()
}

impl Registered {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn get(&self, key: &ServiceKey) -> &[Arc<Instance>] {
        let single = self.singles.get(key).map(std::slice::from_ref);
        single.or_else(|| self.several.get(key).map(Batch::as_slice)).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ServiceKey, &[Arc<Instance>])> {
        let singles = self.singles.iter().map(|(key, one)| (key, std::slice::from_ref(one)));
        singles.chain(self.several.iter().map(|(key, batch)| (key, batch.as_slice())))
    }

    /// Of two instances at one address, the later counts.
    pub fn make_batch(&mut self, instances: Vec<Instance>) -> Batch {
        let mut batch: Batch = instances.into_iter().rev().map(|it| self.share(it)).collect();
        batch.sort_by(|a, b| a.address.cmp(&b.address));
        batch.dedup_by(|a, b| a.address == b.address);
        batch
    }

    /// A provider of many services usually registers the very same instance in each.
    fn share(&mut self, instance: Instance) -> Arc<Instance> {
        self.latest.take_if(|latest| **latest != instance);
        self.latest.get_or_insert_with(|| Arc::new(instance)).clone()
    }

    /// Changes what is held in a service. `key` is kept, so it should be the service's own.
    pub fn edit(&mut self, key: &ServiceKey, change: impl FnOnce(&mut Batch)) {
        let single = self.singles.remove(key).map(|one| Batch::from([one]));
        let mut batch = single.or_else(|| self.several.remove(key)).unwrap_or_default();
        self.count -= batch.len();
        change(&mut batch);
        self.count += batch.len();
        match batch.len() {
            0 => {}
            1 => drop(self.singles.insert(key.clone(), batch.remove(0))),
            _ => drop(self.several.insert(key.clone(), batch)),
        }
    }
}
