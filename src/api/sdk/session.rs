//! The life of one SDK connection. Nothing in a call names its connection: the socket is the identity.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, sleep_until, timeout};

use super::callers::Callers;
use super::outbox::{Spelling, Topic};
use super::pushes::Pushes;
use super::watch::OpenWatches;
use crate::admin::connections::Listed;
use crate::api::json::Pairs;
use crate::api::{App, audience};
use crate::config::Listener;
use crate::metrics::{self, Held};
use crate::model::{ClientInfo, wall_ms};
use crate::naming;

/// Some SDKs start calling before their setup can have arrived, and reconnect if they are refused.
const SETUP_PATIENCE: Duration = Duration::from_secs(1);
/// SDKs speak every 5 s. One that has been silent for this long is asked whether it is there.
const QUIET: Duration = Duration::from_secs(15);
const DETECTION_PATIENCE: Duration = Duration::from_secs(10);
/// A timer that is this late shows that the server itself was paused.
const OWN_PAUSE: Duration = Duration::from_secs(2);

pub struct Session {
    pub(super) app: Arc<App>,
    id: String,
    peer: SocketAddr,
    link: SetOnce<Link>,
    last_heard: Mutex<Instant>,
    long_calls: AtomicUsize,
    closed: Arc<Notify>,
}

/// What a connection owns once it is set up. All of it goes when the session is dropped.
pub(super) struct Link {
    pub naming: naming::Client,
    pub pushes: Arc<Pushes>,
    pub callers: Callers,
    pub watches: OpenWatches,
    listeners: [Listener; 2],
    _listed: Listed,
    _counted: Held,
    counted_as_listener: OnceLock<Held>,
}

impl Link {
    pub fn count_as_listener(&self) {
        self.counted_as_listener.get_or_init(|| metrics::SDK_LISTENERS.hold(1));
    }

    pub fn listener(&self, spelling: Spelling) -> &Listener {
        &self.listeners[spelling as usize]
    }
}

impl Session {
    pub fn new(app: Arc<App>, peer: SocketAddr) -> Self {
        Self {
            app,
            id: format!("{}_{}_{}", wall_ms(), peer.ip(), peer.port()),
            peer,
            link: SetOnce::new(),
            last_heard: Mutex::new(Instant::now()),
            long_calls: AtomicUsize::new(0),
            closed: Arc::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn ip(&self) -> IpAddr {
        self.peer.ip().to_canonical()
    }

    pub fn app(&self) -> &Arc<App> {
        &self.app
    }

    /// While the result is held, a connection without a setup does not count as unused.
    pub fn busy(&self) -> impl Drop + use<'_> {
        struct Busy<'a>(&'a Session);
        impl Drop for Busy<'_> {
            fn drop(&mut self) {
                self.0.note_activity();
                self.0.long_calls.fetch_sub(1, Relaxed);
            }
        }
        self.long_calls.fetch_add(1, Relaxed);
        Busy(self)
    }

    /// Returns false, and changes nothing, if the connection is set up already.
    pub(super) fn set_up(&self, claimed_ip: &str, agent: &str, labels: &Pairs) -> bool {
        if self.link.initialized() {
            return false;
        }
        let ip =
            if claimed_ip.is_empty() { self.ip().to_string().into() } else { claimed_ip.into() };
        let info = ClientInfo {
            id: self.id.clone(),
            ip,
            port: self.peer.port(),
            agent: agent.into(),
            app: labels.get("AppName").into(),
        };
        let audience = audience::of_connection(&info, labels);
        let (info, pushes) = (Arc::new(info), Arc::new(Pushes::default()));
        let listener = |spelling| {
            self.app.configs.listener(info.clone(), audience.clone(), (pushes.clone(), spelling))
        };
        let listeners = [Spelling::Blank, Spelling::Named].map(listener);
        self.link
            .set(Link {
                _listed: self.app.connections.add(info.clone(), self.closed.clone()),
                naming: self.app.naming.client(info, pushes.clone()),
                pushes,
                callers: Callers::default(),
                listeners,
                _counted: metrics::SDK_CONNECTIONS.hold(1),
                watches: OpenWatches::default(),
                counted_as_listener: OnceLock::new(),
            })
            .is_ok()
    }

    pub(super) fn link(&self) -> Option<&Link> {
        self.link.get()
    }

    pub(super) async fn wait_for_link(&self) -> Option<&Link> {
        match self.link() {
            None => Box::pin(timeout(SETUP_PATIENCE, self.link.wait())).await.ok(),
            link => link,
        }
    }

    pub(super) fn note_activity(&self) {
        *self.last_heard.lock() = Instant::now();
    }

    pub(super) fn close(&self) {
        self.closed.notify_one();
    }

    /// Resolves when the socket should be closed. Only that makes every SDK reconnect.
    pub async fn ended(&self) {
        tokio::select! {
            () = self.closed.notified() => {}
            () = async {
                if let Some(link) = Box::pin(self.link_unless_unused()).await {
                    self.fell_silent(&link.pushes).await;
                    tracing::info!(connection = self.id, "closing a connection that has gone silent");
                }
            } => {}
        }
    }

    async fn link_unless_unused(&self) -> Option<&Link> {
        let patience = self.app.limits.slow_client;
        loop {
            if let Ok(link) = timeout(patience, self.link.wait()).await {
                return Some(link);
            }
            if self.long_calls.load(Relaxed) == 0 && self.last_heard.lock().elapsed() >= patience {
                return None;
            }
        }
    }

    async fn fell_silent(&self, pushes: &Pushes) {
        loop {
            let heard = *self.last_heard.lock();
            sleep_until(heard + QUIET).await;
            if *self.last_heard.lock() != heard {
                continue;
            }
            pushes.send(Topic::Detection);
            let deadline = Instant::now() + DETECTION_PATIENCE;
            sleep_until(deadline).await;
            if *self.last_heard.lock() == heard && deadline.elapsed() < OWN_PAUSE {
                return;
            }
        }
    }
}
