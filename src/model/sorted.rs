//! Entries in order of key, for what each of thousands of connections or services holds: mostly one thing or a few, at
//! times very many. The smallest tree takes more memory than five entries do, so a few are kept in a list.

use std::collections::BTreeMap;

use smallvec::SmallVec;

const MOST_IN_A_LIST: usize = 32;

/// An entry that knows its key, so that a list need not hold the key a second time.
pub trait Keyed: 'static {
    type Key: Ord + Clone;
    fn key(&self) -> &Self::Key;
}

/// Up to `INLINE` entries take no allocation, a few take only their own size, and an empty one keeps nothing.
pub struct Sorted<E: Keyed, const INLINE: usize>(Entries<E, INLINE>);

enum Entries<E: Keyed, const INLINE: usize> {
    Few(SmallVec<E, INLINE>),
    Many(BTreeMap<E::Key, E>),
}

impl<E: Keyed, const INLINE: usize> Default for Sorted<E, INLINE> {
    fn default() -> Self {
        Self(Entries::Few(SmallVec::new()))
    }
}

impl<E: Keyed, const INLINE: usize> Sorted<E, INLINE> {
    pub fn len(&self) -> usize {
        match &self.0 {
            Entries::Few(list) => list.len(),
            Entries::Many(tree) => tree.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &E> {
        let (list, tree) = match &self.0 {
            Entries::Few(list) => (list.iter(), Default::default()),
            Entries::Many(tree) => (Default::default(), tree.values()),
        };
        list.chain(tree)
    }

    pub fn find(&self, key: &E::Key) -> Option<&E> {
        match &self.0 {
            Entries::Few(list) => place(list, key).ok().map(|place| &list[place]),
            Entries::Many(tree) => tree.get(key),
        }
    }

    /// Changes the entry at `key`, or a default one if there is none. If it `is_wanted` then, it must have that key.
    pub fn edit<T>(
        &mut self,
        key: &E::Key,
        is_wanted: impl FnOnce(&E) -> bool,
        change: impl FnOnce(&mut E) -> T,
    ) -> T
    where
        E: Default,
    {
        let result;
        if let Entries::Few(list) = &mut self.0
            && let Ok(place) = place(list, key)
        {
            result = change(&mut list[place]);
            if !is_wanted(&list[place]) {
                list.remove(place);
            }
        } else if let Entries::Many(tree) = &mut self.0
            && let Some(entry) = tree.get_mut(key)
        {
            result = change(entry);
            if !is_wanted(entry) {
                tree.remove(key);
            }
        } else {
            let mut entry = E::default();
            result = change(&mut entry);
            if is_wanted(&entry) {
                self.add(entry);
            }
        }
        self.free_if_empty();
        result
    }

    /// Its key must be new.
    fn add(&mut self, entry: E) {
        let keyed = |entry: E| (entry.key().clone(), entry);
        match &mut self.0 {
            Entries::Few(list) if list.len() < MOST_IN_A_LIST => {
                list.reserve_exact(1);
                list.insert(list.partition_point(|other| other.key() < entry.key()), entry);
            }
            Entries::Few(list) => {
                self.0 = Entries::Many(list.drain(..).chain([entry]).map(keyed).collect());
            }
            Entries::Many(tree) => tree.extend([keyed(entry)]),
        }
    }

    fn free_if_empty(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }
}

fn place<E: Keyed>(list: &[E], key: &E::Key) -> Result<usize, usize> {
    list.binary_search_by(|entry| entry.key().cmp(key))
}

pub type SmallMap<K, V, const INLINE: usize = 1> = Sorted<(K, V), INLINE>;

impl<K: Ord + Clone + 'static, V: 'static> Keyed for (K, V) {
    type Key = K;

    fn key(&self) -> &K {
        &self.0
    }
}

impl<K: Ord + Clone + 'static, V: 'static, const INLINE: usize> SmallMap<K, V, INLINE> {
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.find(key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match &mut self.0 {
            Entries::Few(list) => place(list, key).ok().map(|place| &mut list[place].1),
            Entries::Many(tree) => tree.get_mut(key).map(|(_, value)| value),
        }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(old) = self.get_mut(&key) {
            return Some(std::mem::replace(old, value));
        }
        self.add((key, value));
        None
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let removed = match &mut self.0 {
            Entries::Few(list) => place(list, key).ok().map(|place| list.remove(place)),
            Entries::Many(tree) => tree.remove(key),
        };
        self.free_if_empty();
        removed.map(|(_, value)| value)
    }

    pub fn pop_first_if(&mut self, is_wanted: impl FnOnce(&K, &V) -> bool) -> Option<(K, V)> {
        self.iter().next().filter(|(key, value)| is_wanted(key, value))?;
        let first = match &mut self.0 {
            Entries::Few(list) => Some(list.remove(0)),
            Entries::Many(tree) => tree.pop_first().map(|(_, entry)| entry),
        };
        self.free_if_empty();
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_tree_would_while_it_grows_and_empties_again() {
        let (mut map, mut expected) = (SmallMap::<_, _>::default(), BTreeMap::new());
        let (mut random, mut was_a_tree) = (fastrand::Rng::with_seed(11), false);
        for step in 0..4000 {
            let (key, is_growing) = (random.u8(..100), step % 1000 < 400);
            match random.u8(..5) {
                0 => assert_eq!(map.remove(&key), expected.remove(&key)),
                1 => assert_eq!(map.get_mut(&key), expected.get_mut(&key)),
                2 => {
                    let (before, is_kept) = (expected.remove(&key), is_growing && random.bool());
                    expected.extend(is_kept.then_some((key, step)));
                    let replace = |entry: &mut (u8, u32)| std::mem::replace(entry, (key, step)).1;
                    assert_eq!(map.edit(&key, |_| is_kept, replace), before.unwrap_or_default());
                }
                _ if is_growing => assert_eq!(map.insert(key, step), expected.insert(key, step)),
                _ => {
                    let first = expected.first_entry().filter(|first| *first.key() <= key + 50);
                    let popped = map.pop_first_if(|first, _| *first <= key + 50);
                    assert_eq!(popped, first.map(|first| first.remove_entry()));
                }
            }
            assert_eq!((map.get(&key), map.len()), (expected.get(&key), expected.len()));
            assert!(map.iter().map(|(key, value)| (key, value)).eq(&expected));
            was_a_tree |= matches!(map.0, Entries::Many(_));
        }
        assert!(was_a_tree && matches!(&map.0, Entries::Few(list) if !list.spilled()));
    }
}
