//! Fuzzy watches: they report which configs or services exist whose names fit a pattern, as these come and go.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use crate::access::{Action, Caller, Resource};
use crate::model::{ConfigKey, Limits, Map, Namespace, Result, ServiceKey, Set, matches_pattern};
use crate::naming::{Naming, Presence};
use crate::state::{Change, State};

const KEYS_A_BATCH: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Realm {
    Configs,
    Services,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Config(ConfigKey),
    Service(ServiceKey),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub realm: Realm,
    pub namespace: Namespace,
    /// In these two, `*` stands for any text.
    pub group: Box<str>,
    pub name: Box<str>,
}

pub enum Report {
    /// Keys that the client lacked when it asked. `number` counts from 1.
    Batch {
        keys: Vec<Key>,
        number: usize,
        of: usize,
        is_initial: bool,
    },
    InitialEnd,
    Change {
        key: Key,
        exists: bool,
    },
}

type Parties = Map<u64, Arc<Party>>;

/// Watches by namespace and then by scope, so that a change is matched once against each distinct pattern near it.
#[derive(Default)]
struct Index(RwLock<Map<(Realm, Namespace), Map<Scope, Parties>>>);

struct Party {
    caller: Caller,
    wake: Box<dyn Fn() + Send + Sync>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// What the client will believe once it has had `reports`.
    known: Set<Key>,
    reports: VecDeque<Report>,
    /// Whether each of these exists now. A key that comes and goes before it is reported takes one entry.
    changes: BTreeMap<Key, bool>,
}

pub struct Watches {
    index: Arc<Index>,
    state: Arc<State>,
    limits: Limits,
    last_id: AtomicU64,
}

/// Ends when it is dropped.
pub struct Watch {
    id: u64,
    scope: Scope,
    party: Arc<Party>,
    index: Arc<Index>,
}

impl Watches {
    pub fn new(state: Arc<State>, naming: &Naming, limits: Limits) -> Self {
        let index = Arc::new(Index::default());
        let (for_configs, for_services, source) =
            (index.clone(), index.clone(), Arc::downgrade(&state));
        state.observe(move |change| {
            if let Change::Config(key) = change {
                let exists =
                    || source.upgrade().is_some_and(|state| state.view().configs.contains_key(key));
                for_configs.note(Key::Config(key.clone()), exists);
            }
        });
        naming.observe(move |key, presence| {
            if presence != Presence::Stayed {
                for_services.note(Key::Service(key.clone()), || presence == Presence::Appeared);
            }
        });
        Self { index, state, limits, last_id: AtomicU64::new(0) }
    }

    /// Reports how the matches differ from `known`, and then each change. `wake` is called when there is a report, and
    /// must only take note.
    pub fn watch(
        &self,
        naming: &Naming,
        caller: &Caller,
        scope: Scope,
        (known, is_initial): (Set<Key>, bool),
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Watch> {
        let party = Arc::new(Party {
            caller: caller.clone(),
            wake: Box::new(wake),
            progress: Mutex::default(),
        });
        let watch = Watch {
            id: self.last_id.fetch_add(1, Relaxed),
            scope,
            party,
            index: self.index.clone(),
        };
        let Watch { id, scope, party, .. } = &watch;
        // Join before looking, or a change in between would be missed.
        self.index
            .0
            .write()
            .entry(scope.place())
            .or_default()
            .entry(scope.clone())
            .or_default()
            .insert(*id, party.clone());
        let mut matches: Vec<Key> = match scope.realm {
            Realm::Configs => {
                let view = self.state.view();
                view.configs
                    .range(ConfigKey::within(&scope.namespace, None))
                    .map(|(key, _)| Key::Config(key.clone()))
                    .collect()
            }
            Realm::Services => {
                naming.present(&scope.namespace).into_iter().map(Key::Service).collect()
            }
        };
        matches.retain(|key| scope.fits(key) && key.is_readable_by(caller));
        self.limits.check_per_connection("watched keys", matches.len())?;
        party.progress.lock().begin(matches, known, is_initial);
        Ok(watch)
    }
}

impl Index {
    fn note(&self, key: Key, exists: impl Fn() -> bool) {
        let index = self.0.read();
        let Some(scopes) = (!index.is_empty()).then(|| index.get(&key.place())).flatten() else {
            return;
        };
        let exists = exists();
        for party in scopes
            .iter()
            .filter(|(scope, _)| scope.fits(&key))
            .flat_map(|(_, parties)| parties.values())
        {
            party.progress.lock().changes.insert(key.clone(), exists);
            (party.wake)();
        }
    }
}

impl Progress {
    fn begin(&mut self, mut matches: Vec<Key>, known: Set<Key>, is_initial: bool) {
        let matching: Set<&Key> = matches.iter().collect();
        // The naming client takes no removals from a batch.
        for gone in known.iter().filter(|key| !matching.contains(key)) {
            self.changes.entry(gone.clone()).or_insert(false);
        }
        matches.retain(|key| !known.contains(key));
        let of = matches.len().div_ceil(KEYS_A_BATCH);
        let batches = (1..).zip(matches.chunks(KEYS_A_BATCH));
        self.reports = batches
            .map(|(number, keys)| Report::Batch { keys: keys.to_vec(), number, of, is_initial })
            .collect();
        self.reports.extend(is_initial.then_some(Report::InitialEnd));
        self.known = known;
        self.known.extend(matches);
    }
}

impl Watch {
    pub fn next_report(&self) -> Option<Report> {
        let mut progress = self.party.progress.lock();
        if let Some(report) = progress.reports.pop_front() {
            return Some(report);
        }
        while let Some((key, exists)) = progress.changes.pop_first() {
            let is_news = key.is_readable_by(&self.party.caller)
                && if exists {
                    progress.known.insert(key.clone())
                } else {
                    progress.known.remove(&key)
                };
            if is_news {
                return Some(Report::Change { key, exists });
            }
        }
        None
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut index = self.index.0.write();
        let Some(scopes) = index.get_mut(&self.scope.place()) else { return };
        if scopes
            .get_mut(&self.scope)
            .is_some_and(|parties| parties.remove(&self.id).is_some() && parties.is_empty())
        {
            scopes.remove(&self.scope);
        }
        if scopes.is_empty() {
            index.remove(&self.scope.place());
        }
    }
}

impl Scope {
    fn place(&self) -> (Realm, Namespace) {
        (self.realm, self.namespace.clone())
    }

    fn fits(&self, key: &Key) -> bool {
        let [_, group, name] = key.parts();
        matches_pattern(&self.group, group) && matches_pattern(&self.name, name)
    }
}

impl Key {
    pub fn parts(&self) -> [&str; 3] {
        match self {
            Self::Config(key) => key.parts(),
            Self::Service(key) => key.parts(),
        }
    }

    fn place(&self) -> (Realm, Namespace) {
        match self {
            Self::Config(key) => (Realm::Configs, key.namespace()),
            Self::Service(key) => (Realm::Services, key.namespace()),
        }
    }

    fn is_readable_by(&self, caller: &Caller) -> bool {
        let resource = match self {
            Self::Config(key) => Resource::Config(key),
            Self::Service(key) => Resource::Service(key),
        };
        caller.may(Action::Read, resource)
    }
}
