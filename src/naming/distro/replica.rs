//! One node's side of the protocol. It takes events and the time, updates the registry, and says what to send.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::copy::Copy;
use super::message::{Deltas, Digest, Message, Seq, Summary, batches};
use super::note::{Entry, Kept};
use super::repair::{Pull, Transfers};
use crate::cluster::{Liveness, NodeId, Peer};
use crate::naming::claim::{Holder, Run};
use crate::naming::journal::Record;
use crate::naming::registry::Registry;
use crate::naming::timers::Uptime;

const DIGEST_PERIOD_MS: u64 = 1_000;
/// A run that was heard from this lately is alive.
const LATELY_MS: u64 = 3_500;
/// A copy that nobody has confirmed for this long is provisional.
const UNCONFIRMED_MS: u64 = 5_000;
/// How long the instances of a run that has gone stay, for their clients to register elsewhere.
pub const GONE_MS: u64 = 40_000;
/// The same after a long downtime, during which SDKs have backed off.
const LONGEST_GONE_MS: u64 = 75_000;
/// How long those of a run that is only out of reach stay.
const UNREACHABLE_MS: u64 = 180_000;
/// A dropped copy is still mentioned for this long, so that it does not come back in someone's note.
const MOURNING_MS: u64 = 300_000;
/// How long the first load may stall on a peer that serves clients, and on one that is starting too.
const LOAD_PATIENCE_MS: u64 = 10_000;
const STARTING_PATIENCE_MS: u64 = 2_000;

/// What is known of another run.
#[derive(Default)]
pub struct Remote {
    pub copy: Copy,
    pub pull: Pull,
    /// When the copy is dropped.
    pub deadline: Uptime,
    /// When its own digest last came, and whether that said that it has loaded.
    direct: Option<(Uptime, bool)>,
    /// When anyone last said that it is alive.
    alive_at: Option<Uptime>,
    /// The copy counts as confirmed once it has got this far.
    promised: Option<Seq>,
    confirmed_at: Option<Uptime>,
    gone: bool,
    /// Neither gone nor unconfirmed. The registry holds the claims of all others as provisional.
    current: bool,
}

#[derive(Default)]
pub struct Output {
    pub sends: Vec<(NodeId, Message)>,
    pub noted: Vec<Entry>,
    /// A copy has changed by more than deltas, so the note must be written anew.
    pub note_is_stale: bool,
}

pub struct Replica {
    pub registry: Arc<Registry>,
    pub run: Run,
    pub own: Copy,
    pub remotes: BTreeMap<Run, Remote>,
    pub transfers: Transfers,
    pub peers: Vec<Peer>,
    pub output: Output,
    /// When a copy last grew.
    pub progress_at: Uptime,
    /// What the first load must fetch: each peer's first word on how much it holds of each run.
    to_load: BTreeMap<(Run, Run), Seq>,
    next_digest: Uptime,
    /// No copy of a run that has gone is dropped before this, after a restart.
    grace_until: Uptime,
}

fn within(period_ms: u64, at: Option<Uptime>, now: Uptime) -> bool {
    at.is_some_and(|at| now < at + period_ms)
}

impl Remote {
    pub fn is_heard(&self, now: Uptime) -> bool {
        within(LATELY_MS, self.direct.map(|(at, _)| at), now)
    }

    pub fn merge(&self, registry: &Registry, run: Run, record: &mut Record) {
        registry.merge(run, !self.current, record);
    }

    fn grace_ms(&self) -> u64 {
        if self.gone { GONE_MS } else { UNREACHABLE_MS }
    }
}

impl Replica {
    /// Starts, at uptime 0, from what the note has kept.
    pub fn new(registry: Arc<Registry>, kept: Vec<Kept>, downtime_ms: u64) -> Self {
        let extended = |left_ms: u64| (left_ms.min(GONE_MS) + downtime_ms).min(LONGEST_GONE_MS);
        let mut remotes = BTreeMap::new();
        for Kept { run, seq, left_ms, mut records } in kept {
            records.iter_mut().for_each(|record| registry.merge(run, true, record));
            let (copy, deadline) = (Copy::new(seq, records), extended(left_ms));
            remotes.insert(run, Remote { copy, deadline, ..Remote::default() });
        }
        let (own, transfers, peers, output, progress_at, to_load, next_digest) = Default::default();
        let (run, grace_until) = (registry.local.run, extended(GONE_MS));
        Self {
            registry,
            run,
            own,
            remotes,
            transfers,
            peers,
            output,
            progress_at,
            to_load,
            next_digest,
            grace_until,
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.registry.local.loaded.load(Relaxed)
    }

    pub fn set_peers(&mut self, peers: Vec<Peer>, now: Uptime) {
        self.registry.local.clustered.store(!peers.is_empty(), Relaxed);
        self.peers = peers;
        self.next_digest = now;
    }

    pub fn receive(&mut self, from: Run, message: Message, now: Uptime) {
        match message {
            Message::Digest(digest) => self.on_digest(from, digest, now),
            Message::Deltas(deltas) => self.on_deltas(from, deltas, now),
            Message::Want(want) => self.on_want(from, &want, now),
            Message::Chunk(chunk) => self.on_chunk(from, chunk, now),
        }
    }

    /// Does whatever is due. Call it after events, and at least once a tick.
    pub fn poll(&mut self, now: Uptime) -> Output {
        self.judge_runs(now);
        self.drop_lapsed(now);
        self.pull(now);
        self.settle_ownership(now);
        self.publish(now);
        if now >= self.next_digest {
            // While it loads it asks, in effect, every tick.
            self.next_digest = now + if self.is_loaded() { DIGEST_PERIOD_MS } else { 1 };
            self.send_digest(now);
            self.own.trim(now);
            self.remotes.values_mut().for_each(|remote| remote.copy.trim(now));
            self.transfers.drop_idle(now);
        }
        std::mem::take(&mut self.output)
    }

    /// Everything that a note must hold.
    pub fn kept(&self, now: Uptime) -> Vec<Kept> {
        let remotes = self.remotes.iter();
        remotes
            .map(|(&run, it)| (run, &it.copy, it.deadline.saturating_sub(now)))
            .chain([(self.run, &self.own, GONE_MS)])
            .map(|(run, copy, left_ms)| Kept {
                run,
                seq: copy.seq,
                left_ms,
                records: copy.records().collect(),
            })
            .collect()
    }

    fn publish(&mut self, now: Uptime) {
        for records in batches(self.registry.local.journal.take()) {
            let deltas = Deltas { run: self.run, after: self.own.seq, records };
            for record in deltas.records.iter().cloned() {
                if self.peers.is_empty() {
                    self.own.apply(record);
                } else {
                    self.own.apply_and_keep(record, now);
                }
            }
            self.broadcast(|| Message::Deltas(deltas.clone()));
            self.output.noted.push(Entry::Deltas(deltas));
        }
    }

    fn broadcast(&mut self, message: impl Fn() -> Message) {
        let listening = self.peers.iter().filter(|peer| peer.run.is_some() && !peer.gone);
        self.output.sends.extend(listening.map(|peer| (peer.id, message())));
    }

    fn send_digest(&mut self, now: Uptime) {
        let own = Summary {
            run: self.run,
            seq: self.own.seq,
            alive: true,
            gone: false,
            left_ms: GONE_MS,
        };
        let others = self.remotes.iter().map(|(&run, remote)| Summary {
            run,
            seq: remote.copy.seq,
            alive: remote.is_heard(now) && !remote.gone,
            gone: remote.gone,
            left_ms: remote.deadline.saturating_sub(now),
        });
        let digest = Digest { loaded: self.is_loaded(), copies: others.chain([own]).collect() };
        self.broadcast(|| Message::Digest(digest.clone()));
        if !self.own.is_empty() || self.remotes.values().any(|remote| !remote.copy.is_empty()) {
            let clock_ms = self.registry.now_ms();
            self.output.noted.push(Entry::Standing { clock_ms, copies: digest.copies });
        }
    }

    fn on_digest(&mut self, from: Run, digest: Digest, now: Uptime) {
        let is_loaded = self.is_loaded();
        for summary in digest.copies {
            let run = summary.run;
            let is_known = self.remotes.contains_key(&run);
            if run == self.run || !(is_known || summary.alive || summary.left_ms > 0) {
                continue;
            }
            let deadline = now + summary.left_ms;
            let remote =
                self.remotes.entry(run).or_insert_with(|| Remote { deadline, ..Remote::default() });
            if run == from {
                if !remote.is_heard(now) || (is_loaded && !digest.loaded) {
                    // A newcomer waits for ours.
                    self.next_digest = now;
                }
                remote.direct = Some((now, digest.loaded));
            }
            if summary.alive {
                (remote.alive_at, remote.deadline) = (Some(now), now + remote.grace_ms());
                remote.promised = Some(remote.promised.unwrap_or(summary.seq).min(summary.seq));
            } else if !within(LATELY_MS, remote.alive_at, now) && (summary.gone || !remote.gone) {
                // So that all nodes drop it together.
                remote.deadline = remote.deadline.min(deadline);
            }
            if !is_loaded {
                self.to_load.entry((from, run)).or_insert(summary.seq);
            }
            self.offer(from, run, summary.seq, now);
        }
    }

    /// Decides which runs have gone, and which copies are provisional.
    fn judge_runs(&mut self, now: Uptime) {
        for (&run, remote) in &mut self.remotes {
            remote.gone = match self.peers.iter().find(|peer| peer.id == run.node) {
                _ if run.node == self.run.node => true,
                Some(Peer { run: None, .. }) => false,
                Some(peer) if peer.run == Some(run.id) => peer.gone,
                Some(peer) if answers(peer) => true,
                // It may also be a newer run, which only other nodes can reach.
                _ => !within(LATELY_MS, remote.alive_at, now),
            };
            if remote.gone {
                remote.deadline = remote.deadline.min(self.grace_until.max(now + GONE_MS));
            }
            if remote.promised.take_if(|seq| *seq <= remote.copy.seq).is_some() {
                remote.confirmed_at = remote.alive_at;
            }
            let current = !remote.gone && within(UNCONFIRMED_MS, remote.confirmed_at, now);
            if std::mem::replace(&mut remote.current, current) != current {
                for mut record in remote.copy.records() {
                    remote.merge(&self.registry, run, &mut record);
                }
            }
        }
    }

    fn drop_lapsed(&mut self, now: Uptime) {
        let mut lapsed: Vec<(Run, Record)> = Vec::new();
        for (&run, remote) in self.remotes.iter_mut().filter(|(_, it)| it.deadline <= now) {
            let copy = std::mem::take(&mut remote.copy);
            lapsed.extend(copy.records().map(|record| (run, record)));
            self.output.note_is_stale |= copy.seq > 0;
            remote.pull = Pull::default();
        }
        // Oldest first, or what a later claim hides would show for a moment.
        lapsed.sort_by_key(|(_, record)| (record.time, record.state));
        for (run, record) in lapsed {
            self.registry.merge(run, true, &mut record.dropped());
        }
        self.remotes.retain(|_, remote| now < remote.deadline + MOURNING_MS);
    }

    /// The peer, if that is the run which its greetings last found.
    pub fn peer(&self, run: Run) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.id == run.node && peer.run == Some(run.id))
    }

    /// The record of a peer's run, if calls reach it and its digests reach us.
    pub fn in_touch(&self, peer: &Peer, now: Uptime) -> Option<&Remote> {
        let remote = self.remotes.get(&Run { node: peer.id, id: peer.run? })?;
        (answers(peer) && remote.is_heard(now)).then_some(remote)
    }

    fn has_loaded(&self, now: Uptime) -> bool {
        let stalled_ms = now - self.progress_at;
        let is_awaited = |peer: &Peer| {
            let patience = if peer.serving { LOAD_PATIENCE_MS } else { STARTING_PATIENCE_MS };
            answers(peer) && self.in_touch(peer, now).is_none() && stalled_ms < patience
        };
        let is_behind = |(&(source, run), &seq): (&(Run, Run), &Seq)| {
            let lacks = |remote: &Remote| remote.deadline > now && remote.copy.seq < seq;
            self.peer(source).is_some_and(answers) && self.remotes.get(&run).is_some_and(lacks)
        };
        stalled_ms >= LOAD_PATIENCE_MS
            || !(self.peers.iter().any(is_awaited) || self.to_load.iter().any(is_behind))
    }

    /// Shares the services out among the nodes that have loaded, and adopts the heartbeats of those that come here.
    fn settle_ownership(&mut self, now: Uptime) {
        let was_loaded = self.is_loaded();
        if !was_loaded && !self.has_loaded(now) {
            return;
        }
        let can_own = |peer: &&Peer| {
            self.in_touch(peer, now).is_some_and(|it| it.direct.is_some_and(|(_, loaded)| loaded))
        };
        let owners: Vec<NodeId> = self.peers.iter().filter(can_own).map(|peer| peer.id).collect();
        let local = &self.registry.local;
        if was_loaded && **local.peers.load() == owners {
            return;
        }
        local.peers.store(Arc::new(owners));
        local.loaded.store(true, Relaxed);
        self.next_digest = now;
        let records = self.remotes.values().flat_map(|remote| remote.copy.records());
        for record in records.filter(|it| it.holder == Holder::Heartbeat && local.owns(&it.service))
        {
            let address = &record.instance.address;
            self.registry.update(&record.service, |service| service.claims.adopt(address));
        }
    }
}

/// One late greeting is no reason to move services.
pub fn answers(peer: &Peer) -> bool {
    peer.state != Liveness::Down && !peer.gone && peer.run.is_some()
}
