//! Pushes to 1.x subscribers. They poll as well, so a lost datagram costs time and nothing else.

mod datagram;
mod target;

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::time::{Instant, interval, sleep_until};

use crate::access::Caller;
use crate::model::{ClientInfo, Result, SharedMap};
use crate::naming::{Interest, Naming, ServiceSink};
use target::{Cause, Target};

/// Further subscribers just poll.
const MOST_SUBSCRIPTIONS: usize = 200_000;
const ACK_TIME: Duration = Duration::from_secs(1);
const SWEEP_PAUSE: Duration = Duration::from_secs(10);

type Notice = (SocketAddr, Interest);

pub struct UdpPush {
    socket: UdpSocket,
    targets: SharedMap<SocketAddr, Target>,
    places: Arc<Semaphore>,
    /// A subscription is not told again until it has been served, which bounds this queue.
    notices: mpsc::UnboundedSender<Notice>,
    inbox: Mutex<mpsc::UnboundedReceiver<Notice>>,
}

struct Sink(SocketAddr, mpsc::UnboundedSender<Notice>);

impl ServiceSink for Sink {
    fn changed(&self, interest: &Interest) {
        // The receiver goes only when the server stops.
        _ = self.1.send((self.0, interest.clone()));
    }
}

impl UdpPush {
    /// On a port of the system's choosing, to which clients send their acks.
    pub async fn bind(ip: IpAddr) -> io::Result<Self> {
        let (notices, inbox) = mpsc::unbounded_channel();
        Ok(Self {
            socket: UdpSocket::bind((ip, 0)).await?,
            targets: SharedMap::default(),
            places: Arc::new(Semaphore::new(MOST_SUBSCRIPTIONS)),
            notices,
            inbox: Mutex::new(inbox),
        })
    }

    /// Subscribes or renews. Returns whether pushes are known to arrive.
    pub fn subscribe(
        &self,
        naming: &Naming,
        caller: &Caller,
        address: SocketAddr,
        interest: Interest,
        agent: &str,
        app: &str,
    ) -> Result<bool> {
        let entry = self.targets.entry(address);
        let mut target = entry.or_insert_with(|| {
            const LONGEST: usize = 128;
            let info = ClientInfo {
                id: format!("{address}#udp").into(),
                ip: address.ip().to_canonical().to_string().into(),
                port: address.port(),
                agent: agent.chars().take(LONGEST).collect(),
                app: app.chars().take(LONGEST).collect(),
            };
            Target::new(
                naming.client(Arc::new(info), Arc::new(Sink(address, self.notices.clone()))),
            )
        });
        let outcome = target.renew(caller, interest, &self.places);
        drop(target);
        if !matches!(outcome, Ok(true)) {
            self.targets.remove_if(&address, |_, target| target.is_empty());
        }
        outcome
    }

    /// Sends pushes and reads acks, for ever.
    pub async fn run(&self, naming: &Naming) {
        let mut inbox = self.inbox.lock().await;
        let mut awaited = VecDeque::<(Instant, SocketAddr, Interest)>::new();
        let (mut sweeps, mut buffer) = (interval(SWEEP_PAUSE), [0; 512]);
        loop {
            let next_due = awaited.front().map(|(due, ..)| *due);
            let work = tokio::select! {
                biased;
                received = self.socket.recv_from(&mut buffer) => match received {
                    Ok((length, from)) => self.acked(from, &buffer[..length]),
                    Err(error) => {
                        tracing::debug!(%error, "cannot read a UDP ack");
                        None
                    }
                },
                () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {
                    awaited.pop_front().map(|(due, to, interest)| (to, interest, Cause::Silence(due)))
                }
                _ = sweeps.tick() => {
                    self.targets.retain(|_, target| target.sweep(Instant::now()));
                    None
                }
                Some((to, interest)) = inbox.recv() => Some((to, interest, Cause::Change)),
            };
            let Some((to, interest, cause)) = work else { continue };
            let due = Instant::now() + ACK_TIME;
            let push = |mut target: dashmap::mapref::one::RefMut<_, Target>| {
                target.push(&interest, cause, due, &naming.switches())
            };
            if let Some(bytes) = self.targets.get_mut(&to).and_then(push) {
                if let Err(error) = self.socket.send_to(&bytes, to).await {
                    tracing::debug!(%to, %error, "cannot push over UDP; the client has to poll");
                }
                awaited.push_back((due, to, interest));
            }
        }
    }

    /// The push that was held back for this ack, if any.
    fn acked(&self, from: SocketAddr, bytes: &[u8]) -> Option<(SocketAddr, Interest, Cause)> {
        let token = datagram::read_ack(bytes)?;
        let interest = self.targets.get_mut(&from)?.acked(token)?;
        Some((from, interest, Cause::Change))
    }
}
