//! The operations on configs.

mod archive;
mod census;
mod compare;
mod doubts;
mod gray;
mod history;
mod listeners;
mod search;
pub mod syntax;
mod transfer;
mod writes;

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use archive::{Layout, METADATA, Refused};
pub use census::{Census, Listening};
pub use compare::Likeness;
pub use history::{Record, Retention};
pub use listeners::{ConfigSink, Listener};
pub use search::{Found, Query};
pub use transfer::{Destination, Fate, Original, Policy, Report, Selection};
pub use writes::{Draft, Write, check_content, check_write_count};

use crate::access::{Action, Caller, Resource};
use crate::cluster::Cluster;
use crate::metrics;
use crate::model::{Audience, ConfigKey, Error, Gray, Head, Limits, Result};
use crate::state::{Change, Content, Contents, State, View};
use doubts::Doubts;
use listeners::{Listeners, Surroundings};

/// How many content searches, exports, imports and clones run at once. The others wait their turn.
const LONG_JOBS: usize = 2;

/// A millisecond apart, so that they outlast a writer that has lost the CPU.
const READ_TRIES: usize = 1000;

pub struct Configs {
    state: Arc<State>,
    cluster: Arc<Cluster>,
    listening: Arc<Surroundings>,
    long_jobs: Arc<Semaphore>,
    limits: Limits,
    retention: Retention,
}

/// A version of a config that is being served.
pub struct Config {
    pub head: Arc<Head>,
    pub content: Arc<Content>,
    /// `None` for the main version.
    pub gray: Option<Arc<Gray>>,
}

impl Configs {
    pub fn new(
        state: Arc<State>,
        cluster: Arc<Cluster>,
        limits: Limits,
        retention: Retention,
    ) -> Self {
        let listeners = Arc::new(Listeners::default());
        let doubts = Arc::new(Doubts::new(cluster.clone(), state.clone()));
        // Weak, since the doubts hold the state.
        let (to_tell, to_ask) = (listeners.clone(), Arc::downgrade(&doubts));
        state.observe(move |change| {
            if let Change::Config(key) | Change::Gray(key) = change
                && let Some(doubts) = to_ask.upgrade()
            {
                to_tell.tell(key, &doubts);
            }
        });
        census::answer_peers(&cluster, &state, &listeners);
        let long_jobs = Arc::new(Semaphore::new(LONG_JOBS));
        let listening = Arc::new(Surroundings { listeners, doubts, state: state.clone(), limits });
        Self { state, cluster, listening, long_jobs, limits, retention }
    }

    pub fn count(&self) -> usize {
        self.state.view().configs.len()
    }

    /// The main version, as an operator sees it.
    pub async fn get(&self, caller: &Caller, key: &ConfigKey) -> Result<Option<Config>> {
        self.read(caller, key, |view| Some((view.configs.get(key)?.clone(), None))).await
    }

    /// The version that is meant for a client. One that asks for a `tag` by name is never given the main version.
    /// `audience` is called only if the config has a gray version.
    pub async fn get_for(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        tag: &str,
        audience: impl Fn() -> Audience,
    ) -> Result<Option<Config>> {
        let audience =
            || if tag.is_empty() { audience() } else { Audience { tag: tag.into(), ..audience() } };
        self.read(caller, key, |view| {
            let (head, gray) = view.served(key, audience)?;
            (tag.is_empty() || gray.is_some()).then(|| (head.clone(), gray.cloned()))
        })
        .await
    }

    async fn read(
        &self,
        caller: &Caller,
        key: &ConfigKey,
        choose: impl Fn(&View) -> Option<(Arc<Head>, Option<Arc<Gray>>)>,
    ) -> Result<Option<Config>> {
        caller.require(Action::Read, Resource::Config(key))?;
        metrics::CONFIG_READS.add(1);
        for _ in 0..READ_TRIES {
            let Some((head, gray)) = choose(&self.state.view()) else { return Ok(None) };
            if let Some(content) = self.content(&head).await? {
                return Ok(Some(Config { head, content, gray }));
            }
            // Newer versions pushed this one out of the history, and the view that shows them is on its way.
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        Err(unreadable(key))
    }

    async fn content(&self, head: &Arc<Head>) -> Result<Option<Arc<Content>>> {
        let contents = self.state.contents();
        if let Some(content) = contents.cached(head) {
            return Ok(Some(content));
        }
        if !Contents::is_large(&head.latest) {
            return Ok(contents.load(head)?);
        }
        let head = head.clone();
        self.off_thread(move |state| Ok(state.contents().load(&head)?)).await
    }

    /// Runs long work off the request threads.
    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.state.clone();
        tokio::task::spawn_blocking(move || work(&state)).await.map_err(Error::internal)?
    }

    /// Move the turn into the work, which goes on even if its caller has left.
    async fn long_job(&self) -> Result<OwnedSemaphorePermit> {
        self.long_jobs.clone().acquire_owned().await.map_err(Error::internal)
    }
}

fn unreadable(key: &ConfigKey) -> Error {
    Error::Unavailable(format!("the content of {key} cannot be read just now"))
}
