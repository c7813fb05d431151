//! The life of one SDK connection. Nothing in a call names its connection: the socket is the identity.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::task::Context;
use std::time::Duration;

use arcstr::ArcStr;
use futures_util::task::AtomicWaker;
use tokio::sync::SetOnce;
use tokio::time::timeout;

use super::callers::Callers;
use super::listening::Listening;
use super::outbox::Topic;
use super::pushes::Pushes;
use super::silence::{Silence, Verdict};
use super::watch::OpenWatches;
use crate::admin::connections::{Closable, Listed};
use crate::api::json::Pairs;
use crate::api::{App, audience};
use crate::metrics::{self, Held};
use crate::model::{ClientInfo, wall_ms};
use crate::naming;

/// Some SDKs start calling before their setup can have arrived, and reconnect if they are refused.
const SETUP_PATIENCE: Duration = Duration::from_secs(1);

pub struct Session {
    pub(super) app: Arc<App>,
    id: ArcStr,
    peer: SocketAddr,
    link: SetOnce<Link>,
    pub silence: Silence,
    /// An `Order`. It only rises.
    order: AtomicU8,
    socket_task: AtomicWaker,
}

/// What the task that holds the socket is to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Serve,
    /// The server is stopping, so the connection ends after its unary calls.
    WindDown,
    /// Only closing the socket makes every SDK reconnect.
    Close,
}

/// What a connection owns once it is set up. All of it goes when the session is dropped.
pub(super) struct Link {
    pub naming: naming::Client,
    pub pushes: Arc<Pushes>,
    pub callers: Callers,
    pub watches: OpenWatches,
    pub listening: Listening,
    _listed: Listed,
    _counted: Held,
}

impl Session {
    pub(super) fn new(app: Arc<App>, peer: SocketAddr) -> Self {
        Self {
            app,
            id: format!("{}_{}_{}", wall_ms(), peer.ip(), peer.port()).into(),
            peer,
            link: SetOnce::new(),
            silence: Silence::default(),
            order: AtomicU8::new(Order::Serve as u8),
            socket_task: AtomicWaker::new(),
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

    /// Returns false, and changes nothing, if the connection is set up already.
    pub(super) fn set_up(self: &Arc<Self>, claimed_ip: &str, agent: &str, labels: &Pairs) -> bool {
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
        self.link
            .set(Link {
                _listed: self.app.connections.add(info.clone(), Arc::<Self>::downgrade(self)),
                listening: Listening::new(info.clone(), audience),
                naming: self.app.naming.client(info, pushes.clone()),
                pushes,
                callers: Callers::default(),
                _counted: metrics::SDK_CONNECTIONS.hold(1),
                watches: OpenWatches::default(),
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

    /// The task of `cx` is woken when that changes.
    pub fn order(&self, cx: &Context<'_>) -> Order {
        self.socket_task.register(cx.waker());
        [Order::Serve, Order::WindDown, Order::Close][usize::from(self.order.load(SeqCst))]
    }

    fn give(&self, order: Order) {
        self.order.fetch_max(order as u8, SeqCst);
        self.socket_task.wake();
    }

    pub(super) fn wind_down(&self) {
        self.give(Order::WindDown);
    }

    pub(super) fn tick(&self) {
        let link = self.link();
        match self.silence.tick(link.is_some(), self.app.limits.slow_client) {
            Verdict::Alive => {}
            Verdict::Quiet => link.into_iter().for_each(|link| link.pushes.send(Topic::Detection)),
            Verdict::Silent => {
                tracing::info!(connection = self.id(), "closing a connection that has gone silent");
                self.close();
            }
            Verdict::NoPong => {
                tracing::info!(connection = self.id(), "closing a connection that answers no ping");
                self.close();
            }
            Verdict::Unused => self.close(),
        }
    }
}

impl Closable for Session {
    fn close(&self) {
        self.give(Order::Close);
    }
}
