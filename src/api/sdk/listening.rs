//! A connection's config listeners. An SDK opens another connection for naming, which never needs any.

use std::sync::{Arc, OnceLock};

use super::outbox::Spelling;
use super::session::Link;
use crate::config::{Configs, Listener};
use crate::metrics::{self, Held};
use crate::model::{Audience, ClientInfo};

pub struct Listening {
    client: Arc<ClientInfo>,
    audience: Audience,
    /// One for each `Spelling`.
    listeners: [OnceLock<Listener>; 2],
    counted: OnceLock<Held>,
}

impl Listening {
    pub fn new(client: Arc<ClientInfo>, audience: Audience) -> Self {
        Self { client, audience, listeners: Default::default(), counted: OnceLock::new() }
    }

    pub fn count(&self) {
        self.counted.get_or_init(|| metrics::SDK_LISTENERS.hold(1));
    }

    pub fn existing(&self, spelling: Spelling) -> Option<&Listener> {
        self.listeners[spelling as usize].get()
    }
}

impl Link {
    pub fn listener(&self, configs: &Configs, spelling: Spelling) -> &Listener {
        let Listening { client, audience, listeners, .. } = &self.listening;
        listeners[spelling as usize].get_or_init(|| {
            configs.listener(client.clone(), audience.clone(), (self.pushes.clone(), spelling))
        })
    }
}
