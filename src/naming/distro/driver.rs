//! Gives the replica a thread, a clock, links to the peers and a file.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};

use super::message::Message;
use super::note::{self, Writer};
use super::replica::{Output, Replica};
use super::scribe::Scribe;
use crate::cluster::{Cluster, Members, NodeId, Question};
use crate::metrics;
use crate::model::{Error, Map, Result};
use crate::naming::claim::Run;
use crate::naming::registry::Registry;
use crate::naming::timers::TICK;

/// What overflows a queue is dropped, and made up for like anything that is lost.
const QUEUE: usize = 256;
const MESSAGES_A_LETTER: usize = 32;
/// After a change, the next ones gather for this long. Alone, only the note is waiting for them.
const GATHER: Duration = Duration::from_micros(500);
const GATHER_ALONE: Duration = Duration::from_millis(5);

#[derive(Serialize, Deserialize)]
struct Letter {
    from: Run,
    clock_ms: u64,
    messages: Vec<Message>,
}

impl Question for Letter {
    const NAME: &'static str = "distro";
    type Answer = ();
}

pub struct Distro {
    registry: Arc<Registry>,
    stopping: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Distro {
    /// The receiver hears when the first load has ended.
    pub fn start(
        registry: Arc<Registry>,
        cluster: Arc<Cluster>,
        dir: &Path,
    ) -> Result<(Self, oneshot::Receiver<()>)> {
        let (letters, inbox) = mpsc::channel(QUEUE);
        cluster.answer_with(&registry, move |registry, letter: Letter| {
            let letters = letters.clone();
            async move {
                registry.local.clock.observe(letter.clock_ms);
                if letters.send(letter).await.is_ok() {
                    registry.local.journal.wake_reader();
                }
            }
        });
        let (loaded, hears_loaded) = oneshot::channel();
        let stopping = Arc::<AtomicBool>::default();
        let driver = Driver {
            registry: registry.clone(),
            members: cluster.members(),
            cluster,
            runtime: Handle::current(),
            inbox,
            links: Map::default(),
            scribe: Scribe::start(Writer::new(dir))?,
            loaded: Some(loaded),
            stopping: stopping.clone(),
        };
        let dir = dir.to_owned();
        let thread = spawn("distro", move || driver.run(&dir))?;
        Ok((Self { registry, stopping, thread }, hears_loaded))
    }

    /// Blocks until the last changes are in the note.
    pub fn stop(self) {
        self.stopping.store(true, SeqCst);
        self.registry.local.journal.wake_reader();
        join(self.thread);
    }
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(work).map_err(Error::internal)
}

pub fn join(thread: JoinHandle<()>) {
    if thread.join().is_err() {
        tracing::error!("a thread of the registry had panicked");
    }
}

struct Driver {
    registry: Arc<Registry>,
    cluster: Arc<Cluster>,
    members: watch::Receiver<Arc<Members>>,
    runtime: Handle,
    inbox: mpsc::Receiver<Letter>,
    links: Map<NodeId, mpsc::Sender<Message>>,
    scribe: Scribe,
    loaded: Option<oneshot::Sender<()>>,
    stopping: Arc<AtomicBool>,
}

impl Driver {
    fn run(mut self, dir: &Path) {
        self.registry.local.journal.read_here();
        let recalled = note::read(dir).unwrap_or_else(|error| {
            tracing::warn!(%error, "starting without the note of last known instances");
            note::Recalled::default()
        });
        self.registry.local.clock.observe(recalled.clock_ms);
        let mut replica = Replica::new(self.registry.clone(), recalled.kept, recalled.downtime_ms);
        self.members.mark_changed();
        let gather = if self.cluster.is_standalone() { GATHER_ALONE } else { GATHER };
        let mut ticked = Instant::now();
        loop {
            let is_last = self.stopping.load(SeqCst);
            if ticked.elapsed() >= TICK {
                let before = std::mem::replace(&mut ticked, Instant::now());
                self.registry.advance(ticked - before);
            }
            let was_busy = self.turn(&mut replica);
            if is_last {
                return self.scribe.finish(|| replica.kept(self.registry.local.timers.now()));
            }
            if was_busy {
                thread::sleep(gather);
            }
            thread::park_timeout(TICK.saturating_sub(ticked.elapsed()));
        }
    }

    /// Returns whether this node's own claims had changed.
    fn turn(&mut self, replica: &mut Replica) -> bool {
        let (now, before) = (self.registry.local.timers.now(), replica.own.seq);
        if self.members.has_changed().unwrap_or(false) {
            let members = self.members.borrow_and_update().clone();
            self.links.retain(|id, _| members.peer(*id).is_some());
            replica.set_peers(members.peers.clone(), now);
        }
        for letter in std::iter::from_fn(|| self.inbox.try_recv().ok()).take(QUEUE) {
            metrics::DISTRO_RECEIVED.add(letter.messages.len() as u64);
            letter.messages.into_iter().for_each(|it| replica.receive(letter.from, it, now));
        }
        let Output { sends, noted, note_is_stale } = replica.poll(now);
        for (to, message) in sends {
            metrics::DISTRO_SENT.add(1);
            metrics::DISTRO_REPAIRS.add(matches!(message, Message::Want(_)).into());
            if self.link(to).try_send(message).is_err() {
                metrics::DISTRO_LOST.add(1);
                tracing::debug!("a peer is slow, and will have to ask for what it missed");
            }
        }
        self.scribe.take(noted, note_is_stale, || replica.kept(now));
        if let Some(loaded) = self.loaded.take_if(|_| replica.is_loaded()) {
            // Nobody waits if the server was told to stop meanwhile.
            _ = loaded.send(());
        }
        replica.own.seq != before
    }

    /// One letter is in flight to a peer at a time, so messages stay in order and share letters under load.
    fn link(&mut self, to: NodeId) -> &mpsc::Sender<Message> {
        self.links.entry(to).or_insert_with(|| {
            let (link, mut queue) = mpsc::channel(QUEUE);
            let (cluster, from) = (self.cluster.clone(), self.registry.local.run);
            self.runtime.spawn(async move {
                let mut messages = Vec::new();
                while let count @ 1.. = queue.recv_many(&mut messages, MESSAGES_A_LETTER).await {
                    let (clock_ms, messages) =
                        (cluster.clock().now_ms(), std::mem::take(&mut messages));
                    if let Err(error) = cluster.ask(to, &Letter { from, clock_ms, messages }).await
                    {
                        tracing::debug!(%error, "instances did not reach a peer");
                        metrics::DISTRO_LOST.add((count + queue.len()) as u64);
                        // Sent late, old digests would pass for news.
                        while queue.try_recv().is_ok() {}
                    }
                }
            });
            link
        })
    }
}
