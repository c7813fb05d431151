//! A sorted map for what each of thousands of connections holds: mostly one thing or a few, at times very many.

use std::collections::BTreeMap;

use smallvec::SmallVec;

const MOST_IN_A_LIST: usize = 32;

/// One entry takes no allocation, a few take only their own size, and an empty map keeps nothing.
pub struct SmallMap<K, V>(Entries<K, V>);

enum Entries<K, V> {
    Few(SmallVec<[(K, V); 1]>),
    Many(BTreeMap<K, V>),
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self(Entries::Few(SmallVec::new()))
    }
}

impl<K: Ord, V> SmallMap<K, V> {
    pub fn len(&self) -> usize {
        match &self.0 {
            Entries::Few(list) => list.len(),
            Entries::Many(tree) => tree.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let (list, tree) = match &self.0 {
            Entries::Few(list) => (list.iter(), Default::default()),
            Entries::Many(tree) => (Default::default(), tree.iter()),
        };
        list.map(|(key, value)| (key, value)).chain(tree)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        match &self.0 {
            Entries::Few(list) => place(list, key).ok().map(|place| &list[place].1),
            Entries::Many(tree) => tree.get(key),
        }
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match &mut self.0 {
            Entries::Few(list) => place(list, key).ok().map(|place| &mut list[place].1),
            Entries::Many(tree) => tree.get_mut(key),
        }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let list = match &mut self.0 {
            Entries::Few(list) => list,
            Entries::Many(tree) => return tree.insert(key, value),
        };
        match place(list, &key) {
            Ok(place) => return Some(std::mem::replace(&mut list[place].1, value)),
            Err(place) if list.len() < MOST_IN_A_LIST => {
                list.reserve_exact(1);
                list.insert(place, (key, value));
            }
            Err(_) => self.0 = Entries::Many(list.drain(..).chain([(key, value)]).collect()),
        }
        None
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let removed = match &mut self.0 {
            Entries::Few(list) => place(list, key).ok().map(|place| list.remove(place).1),
            Entries::Many(tree) => tree.remove(key),
        };
        self.free_if_empty();
        removed
    }

    pub fn pop_first_if(&mut self, is_wanted: impl FnOnce(&K, &V) -> bool) -> Option<(K, V)> {
        self.iter().next().filter(|(key, value)| is_wanted(key, value))?;
        let first = match &mut self.0 {
            Entries::Few(list) => Some(list.remove(0)),
            Entries::Many(tree) => tree.pop_first(),
        };
        self.free_if_empty();
        first
    }

    fn free_if_empty(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }
}

fn place<K: Ord, V>(list: &[(K, V)], key: &K) -> Result<usize, usize> {
    list.binary_search_by(|entry| entry.0.cmp(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_tree_would_while_it_grows_and_empties_again() {
        let (mut map, mut expected) = (SmallMap::default(), BTreeMap::new());
        let (mut random, mut was_a_tree) = (fastrand::Rng::with_seed(11), false);
        for step in 0..4000 {
            let (key, is_growing) = (random.u8(..100), step % 1000 < 400);
            match random.u8(..4) {
                0 => assert_eq!(map.remove(&key), expected.remove(&key)),
                1 => assert_eq!(map.get_mut(&key), expected.get_mut(&key)),
                _ if is_growing => assert_eq!(map.insert(key, step), expected.insert(key, step)),
                _ => {
                    let first = expected.first_entry().filter(|first| *first.key() <= key + 50);
                    let popped = map.pop_first_if(|first, _| *first <= key + 50);
                    assert_eq!(popped, first.map(|first| first.remove_entry()));
                }
            }
            assert_eq!((map.get(&key), map.len()), (expected.get(&key), expected.len()));
            assert!(map.iter().eq(&expected));
            was_a_tree |= matches!(map.0, Entries::Many(_));
        }
        assert!(was_a_tree && matches!(&map.0, Entries::Few(list) if !list.spilled()));
    }
}
