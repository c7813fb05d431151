//! `nacre.v1.Configs/Watch`. A content is read only when the client has room for it, so nothing queues up.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::{Stream, stream};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Typed, config_shapes as shapes};
use crate::access::{Action, Resource};
use crate::config::{ConfigSink, Listener};
use crate::model::{Audience, ConfigKey, Error, Md5, Result, Set};
use crate::wire::typed::{Config, WatchConfigsRequest};

struct Watch {
    typed: Typed,
    listener: Listener,
    keys: Set<ConfigKey>,
    /// Those of which the client has said nothing, and has yet to hear.
    unsent: VecDeque<ConfigKey>,
    changed: Arc<Changed>,
}

/// The configs to look at again: each once, the longest waiting first.
#[derive(Default)]
struct Changed {
    keys: Mutex<(VecDeque<ConfigKey>, Set<ConfigKey>)>,
    wake: Notify,
}

impl ConfigSink for Arc<Changed> {
    fn changed(&self, key: &ConfigKey) {
        let (queue, queued) = &mut *self.keys.lock();
        if queued.insert(key.clone()) {
            queue.push_back(key.clone());
        }
        self.wake.notify_one();
    }
}

impl Changed {
    fn take(&self) -> Option<ConfigKey> {
        let (queue, queued) = &mut *self.keys.lock();
        queue.pop_front().inspect(|key| _ = queued.remove(key))
    }
}

pub fn start(
    typed: Typed,
    request: WatchConfigsRequest,
) -> Result<impl Stream<Item = Result<Config>>> {
    if request.configs.is_empty() {
        return Err(Error::missing("configs"));
    }
    let audience = match request.main {
        true => Audience::default(),
        false => shapes::audience(typed.caller.ip(), request.audience),
    };
    let changed = Arc::new(Changed::default());
    let listener = typed.app.configs.listener(typed.client_info(), audience, changed.clone());
    let (mut keys, mut unsent) = (Set::default(), VecDeque::new());
    for watched in request.configs {
        let (key, held) = (shapes::key(watched.key)?, Md5::claimed(&watched.md5));
        if listener.listen(&typed.caller, &key, held)? {
            changed.changed(&key);
        }
        if keys.insert(key.clone()) && held.is_none() {
            unsent.push_back(key);
        }
    }
    let watch = Watch { typed, listener, keys, unsent, changed };
    Ok(stream::try_unfold(watch, |mut watch| async move {
        let config = watch.next().await?;
        Ok(Some((config, watch)))
    }))
}

impl Watch {
    async fn next(&mut self) -> Result<Config> {
        let key = match self.unsent.pop_front() {
            Some(key) => key,
            None => self.next_behind().await?,
        };
        let Typed { app, caller } = &self.typed;
        let config = app.configs.get_for(caller, &key, "", || self.listener.audience()).await?;
        self.listener.fetched(&key, config.as_ref().map(|config| config.head.md5()));
        if self.listener.is_behind(&key) {
            self.changed.changed(&key);
        }
        Ok(shapes::config(&key, config))
    }

    async fn next_behind(&self) -> Result<ConfigKey> {
        let caller = &self.typed.caller;
        let may_read = |key| caller.require(Action::Read, Resource::Config(key));
        let behind = async {
            loop {
                match self.changed.take() {
                    Some(key) if self.listener.is_behind(&key) => return key,
                    Some(_) => {}
                    None => self.changed.wake.notified().await,
                }
            }
        };
        tokio::select! {
            biased;
            key = behind => Ok(key),
            refusal = caller.loses(|| self.keys.iter().try_for_each(may_read)) => Err(refusal),
        }
    }
}
