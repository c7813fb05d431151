//! Who listens to which config, and which version each of them holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Configs;
use super::doubts::Doubts;
use crate::access::{Action, Caller, Resource};
use crate::model::{Audience, ClientInfo, ConfigKey, Limits, Md5, Result, SharedMap, SmallMap};
use crate::state::State;

/// Where a listener's notices go. It is called while a write is being applied, so it must only take note.
pub trait ConfigSink: Send + Sync + 'static {
    fn changed(&self, key: &ConfigKey);
}

/// Oldest first. That is also their order in memory, which makes telling a crowd quicker.
pub(super) type Parties = SmallMap<u64, Arc<Party>>;

#[derive(Default)]
pub(super) struct Listeners {
    pub by_key: SharedMap<ConfigKey, Parties>,
    last_id: AtomicU64,
}

pub(super) struct Party<S: ?Sized = dyn ConfigSink> {
    pub id: u64,
    pub client: Arc<ClientInfo>,
    audience: Mutex<Audience>,
    held: Mutex<SmallMap<ConfigKey, Held>>,
    sink: S,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Held {
    /// `None` where the client holds no content.
    md5: Option<Md5>,
    /// It may be newer than what this node has.
    is_in_doubt: bool,
}

impl Party {
    fn held(&self, key: &ConfigKey) -> Option<Held> {
        self.held.lock().get(key).copied()
    }

    /// `None` if it does not listen to that config.
    pub fn md5(&self, key: &ConfigKey) -> Option<Option<Md5>> {
        self.held(key).map(|held| held.md5)
    }

    pub fn is_in_doubt(&self, key: &ConfigKey) -> bool {
        self.held(key).is_some_and(|held| held.is_in_doubt)
    }

    pub fn clear_doubt(&self, state: &State, key: &ConfigKey, unless: impl FnOnce() -> bool) {
        if let Some(held) = self.held.lock().get_mut(key) {
            held.is_in_doubt &= unless();
        }
        if self.is_behind(state, key) {
            self.sink.changed(key);
        }
    }

    fn is_behind(&self, state: &State, key: &ConfigKey) -> bool {
        self.held(key).is_some_and(|held| !held.is_in_doubt && held.md5 != self.due(state, key))
    }

    /// The MD5 of the version that this client should hold.
    pub fn due(&self, state: &State, key: &ConfigKey) -> Option<Md5> {
        state.view().served(key, || self.audience.lock().clone()).map(|(head, _)| head.md5())
    }
}

impl Listeners {
    pub fn tell(&self, key: &ConfigKey, doubts: &Doubts) {
        let Some(parties) = self.by_key.get(key) else { return };
        let key = parties.key();
        // Asked with the parties locked, so that none can join in doubt meanwhile.
        let any_doubt = doubts.exist();
        parties
            .values()
            .filter(|party| !(any_doubt && party.is_in_doubt(key)))
            .for_each(|party| party.sink.changed(key));
    }

    /// The copy of `key` that its listeners share, if it has any.
    fn shared(&self, key: &ConfigKey) -> ConfigKey {
        self.by_key.get(key).map_or_else(|| key.clone(), |entry| entry.key().clone())
    }

    fn remove(&self, key: &ConfigKey, id: u64) {
        self.by_key.remove_if_mut(key, |_, parties| {
            parties.remove(&id);
            parties.is_empty()
        });
    }
}

/// What every listener works with.
pub(super) struct Surroundings {
    pub listeners: Arc<Listeners>,
    pub doubts: Arc<Doubts>,
    pub state: Arc<State>,
    pub limits: Limits,
}

/// One client's set of configs to hear about. Dropping it ends them all.
pub struct Listener {
    party: Arc<Party>,
    around: Arc<Surroundings>,
}

impl Configs {
    pub fn listener(
        &self,
        client: Arc<ClientInfo>,
        audience: Audience,
        sink: impl ConfigSink,
    ) -> Listener {
        let id = self.listening.listeners.last_id.fetch_add(1, Relaxed);
        let party = Party { id, client, audience: audience.into(), held: Mutex::default(), sink };
        Listener { party: Arc::new(party), around: self.listening.clone() }
    }
}

impl Listener {
    /// Returns whether the client is known to be behind. In a cluster that can take a moment to find out, and the sink
    /// is told then.
    pub fn listen(&self, caller: &Caller, key: &ConfigKey, md5: Option<Md5>) -> Result<bool> {
        caller.require(Action::Read, Resource::Config(key))?;
        let (party, Surroundings { listeners, doubts, state, limits }) =
            (&self.party, &*self.around);
        let shared = party.held(key).is_none().then(|| listeners.shared(key));
        let key = shared.as_ref().unwrap_or(key);
        // Join before the comparison that counts, or a change in between would reach nobody.
        let is_new = {
            let mut all = party.held.lock();
            let before = all.get(key).copied();
            limits.check_per_connection("listeners", all.len() + usize::from(before.is_none()))?;
            let is_in_doubt = doubts.can_be_behind()
                && before != Some(Held { md5, is_in_doubt: false })
                && md5 != party.due(state, key);
            if is_in_doubt {
                doubts.raise(party, key);
            }
            all.insert(key.clone(), Held { md5, is_in_doubt }).is_none()
        };
        if is_new {
            listeners.by_key.entry(key.clone()).or_default().insert(party.id, party.clone());
        }
        Ok(self.is_behind(key))
    }

    pub fn is_in_doubt(&self, key: &ConfigKey) -> bool {
        self.around.doubts.exist() && self.party.is_in_doubt(key)
    }

    /// Reads must be made for this audience, or the client would be told of a difference for ever.
    pub fn audience(&self) -> Audience {
        self.party.audience.lock().clone()
    }

    pub fn set_tag(&self, tag: &str) {
        self.party.audience.lock().tag = tag.into();
    }

    pub fn unlisten(&self, key: &ConfigKey) {
        self.party.held.lock().remove(key);
        self.around.listeners.remove(key, self.party.id);
    }

    /// Notes what the client was just given, if it listens to that config.
    pub fn fetched(&self, key: &ConfigKey, md5: Option<Md5>) {
        if let Some(held) = self.party.held.lock().get_mut(key) {
            held.md5 = md5;
        }
    }

    /// Whether the client listens to this config, and is known not to be ahead of this node.
    pub fn listens_to(&self, key: &ConfigKey) -> bool {
        self.party.held(key).is_some_and(|held| !held.is_in_doubt)
    }

    pub fn is_behind(&self, key: &ConfigKey) -> bool {
        self.party.is_behind(&self.around.state, key)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let held = std::mem::take(&mut *self.party.held.lock());
        held.keys().for_each(|key| self.around.listeners.remove(key, self.party.id));
    }
}
