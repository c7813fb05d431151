//! The claims of one service in order of address, in little memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use smallvec::SmallVec;

use super::claim::Claim;
use crate::model::Address;

/// The claims on one address. Nearly always there is one, and none is kept empty.
pub(super) type Rivals = SmallVec<[Claim; 1]>;

const MOST_IN_A_LIST: usize = 32;

/// Most services are small, and the smallest tree takes more memory than five instances do.
pub(super) enum ByAddress {
    Few(Vec<Rivals>),
    Many(BTreeMap<Address, Rivals>),
}

impl Default for ByAddress {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl ByAddress {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Few(list) => list.is_empty(),
            Self::Many(tree) => tree.is_empty(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rivals> {
        let (list, tree) = match self {
            Self::Few(list) => (list.iter(), Default::default()),
            Self::Many(tree) => (Default::default(), tree.values()),
        };
        list.chain(tree)
    }

    pub fn get(&self, address: &Address) -> Option<&Rivals> {
        match self {
            Self::Few(list) => place(list, address).ok().map(|place| &list[place]),
            Self::Many(tree) => tree.get(address),
        }
    }

    /// `change` may leave no claim, and may add only claims on `address`.
    pub fn edit<T>(&mut self, address: &Address, change: impl FnOnce(&mut Rivals) -> T) -> T {
        let mut rivals = Rivals::new();
        let result;
        match self {
            Self::Few(list) => match place(list, address) {
                Ok(place) => {
                    result = change(&mut list[place]);
                    list[place].shrink_to_fit();
                    if list[place].is_empty() {
                        list.remove(place);
                    }
                }
                Err(place) => {
                    result = change(&mut rivals);
                    if !rivals.is_empty() {
                        list.reserve_exact(1);
                        list.insert(place, rivals);
                    }
                    if list.len() > MOST_IN_A_LIST {
                        let keyed = list.drain(..).map(|it| (address_of(&it).clone(), it));
                        *self = Self::Many(keyed.collect());
                    }
                }
            },
            Self::Many(tree) => match tree.entry(address.clone()) {
                Entry::Occupied(mut entry) => {
                    result = change(entry.get_mut());
                    entry.get_mut().shrink_to_fit();
                    if entry.get().is_empty() {
                        entry.remove();
                    }
                }
                Entry::Vacant(entry) => {
                    result = change(&mut rivals);
                    if !rivals.is_empty() {
                        entry.insert(rivals);
                    }
                }
            },
        }
        result
    }
}

pub(super) fn address_of(rivals: &Rivals) -> &Address {
    &rivals[0].instance.address
}

fn place(list: &[Rivals], address: &Address) -> Result<usize, usize> {
    list.binary_search_by(|rivals| address_of(rivals).cmp(address))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use super::*;
    use crate::model::Instance;
    use crate::naming::claim::{Holder, Run};

    #[test]
    fn it_holds_what_a_sorted_set_would_as_a_list_and_as_a_tree() {
        let (mut all, mut expected) = (ByAddress::default(), BTreeSet::new());
        let mut random = fastrand::Rng::with_seed(7);
        for step in 0..2000 {
            let address = Address::new("127.0.0.1", random.i64(0..=step / 20)).unwrap();
            if random.bool() {
                let instance = Arc::new(Instance::at(address.clone()));
                let claim = Claim::new(Run { node: 1, id: 1 }, Holder::Heartbeat, 0, instance);
                all.edit(&address, |rivals| rivals.push(claim));
                expected.insert(address.clone());
            } else {
                all.edit(&address, Rivals::clear);
                expected.remove(&address);
            }
            assert_eq!(all.get(&address).map(address_of), expected.get(&address));
            assert!(all.iter().map(address_of).eq(&expected));
        }
        assert!(matches!(all, ByAddress::Many(_)));
    }
}
