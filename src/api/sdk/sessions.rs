//! One task that watches over all sessions. A timer in each would wake the server once for every connection.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::task::coop::consume_budget;
use tokio::time::sleep;

use super::Session;
use super::silence::TICK;
use crate::api::App;

pub struct Sessions {
    app: Arc<App>,
    newcomers: Mutex<Vec<Weak<Session>>>,
}

impl Sessions {
    pub fn new(app: Arc<App>) -> Self {
        Self { app, newcomers: Mutex::default() }
    }

    pub fn open(&self, peer: SocketAddr) -> Arc<Session> {
        let session = Arc::new(Session::new(self.app.clone(), peer));
        self.newcomers.lock().push(Arc::downgrade(&session));
        // `watch` may have made its last round.
        if self.app.stopping.is_cancelled() {
            session.wind_down();
        }
        session
    }

    /// Ticks every session until the server stops, and then tells them so.
    pub async fn watch(self: Arc<Self>) {
        let mut all = Vec::new();
        loop {
            let is_stopping = self.app.stopping.run_until_cancelled(sleep(TICK)).await.is_none();
            all.append(&mut self.newcomers.lock());
            for place in (0..all.len()).rev() {
                match all[place].upgrade() {
                    Some(session) if is_stopping => session.wind_down(),
                    Some(session) => session.tick(),
                    None => drop(all.swap_remove(place)),
                }
                consume_budget().await;
            }
            if is_stopping {
                return;
            }
        }
    }
}
