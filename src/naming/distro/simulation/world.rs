//! Nodes with real registries, joined by a network that does what it likes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::super::message::Message;
use super::super::note::{self, Entry};
use super::super::replica::Replica;
use crate::cluster::{Liveness, Peer};
use crate::model::{Address, Instance, ServiceKey};
use crate::naming::beats::Write;
use crate::naming::claim::{Holder, Run};
use crate::naming::local::Local;
use crate::naming::registry::Registry;
use crate::naming::service::Service;

pub const STEP_MS: u64 = 500;
/// Later than any real clock, so that the wall clock plays no part.
const EPOCH_MS: u64 = 9_000_000_000_000;

#[derive(Default)]
pub struct Node {
    pub replica: Option<Replica>,
    pub paused: bool,
    pub skew_ms: u64,
    pub runs: u64,
    pub note: Vec<Entry>,
    stopped_at: u64,
}

struct Packet {
    at: u64,
    from: Run,
    to: usize,
    message: Message,
}

pub struct World {
    pub rng: Rng,
    pub now: u64,
    pub nodes: Vec<Node>,
    /// From and to.
    pub cuts: BTreeSet<(usize, usize)>,
    /// How often a message is lost, how often it is repeated, and how often it is late.
    pub mishaps: f32,
    pub sent_bytes: usize,
    pub service: ServiceKey,
    in_flight: Vec<Packet>,
}

pub fn instance(port: u16) -> Instance {
    Instance::at(Address::new("127.0.0.1", port.into()).unwrap())
}

impl World {
    pub fn new(seed: u64, size: usize) -> Self {
        let (rng, nodes) = (Rng::with_seed(seed), (0..size).map(|_| Node::default()).collect());
        let service = ServiceKey::new("", "", &format!("service-{seed}")).unwrap();
        let (now, cuts, mishaps, sent_bytes, in_flight) = Default::default();
        let mut world = Self { rng, now, nodes, cuts, mishaps, sent_bytes, service, in_flight };
        (0..size).for_each(|node| world.start(node));
        world.pass(1);
        world
    }

    pub fn start(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.runs += 1;
        let local = Local::new(Run { node: index as u64, id: node.runs }, Arc::default());
        local.clock.observe(EPOCH_MS + self.now + node.skew_ms);
        let kept = note::replay(node.note.drain(..)).kept;
        let replica =
            Replica::new(Arc::new(Registry::new(local)), kept, self.now - node.stopped_at);
        node.note.extend(replica.kept(0).into_iter().map(Entry::Copy));
        node.replica = Some(replica);
        self.greet(index);
    }

    pub fn kill(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        (node.replica, node.paused, node.stopped_at) = (None, false, self.now);
    }

    pub fn isolate(&mut self, node: usize) {
        self.cuts.extend((0..self.nodes.len()).flat_map(|other| [(node, other), (other, node)]));
    }

    /// Of a node that answers clients.
    pub fn registry(&self, node: usize) -> Option<&Registry> {
        let replica = self.nodes[node].replica.as_ref()?;
        (replica.is_loaded() && !self.nodes[node].paused).then_some(&replica.registry)
    }

    pub fn edit(&self, node: usize, change: impl FnOnce(&mut Service)) {
        self.registry(node).unwrap().update(&self.service, change);
    }

    pub fn connect(&self, node: usize, instance: Instance) {
        let holder = Holder::numbered(instance.address.port());
        self.edit(node, |service| drop(service.claims.register(holder, Arc::new(instance))));
    }

    pub fn deregister(&self, node: usize, port: u16) {
        let holder = Holder::numbered(port);
        self.edit(node, |service| service.claims.deregister(holder, &instance(port).address));
    }

    pub fn owner(&self, node: usize) -> usize {
        self.registry(node).unwrap().local.owner(&self.service) as usize
    }

    /// Forwarded to the owner, or else taken where it arrived.
    pub fn write(&self, node: usize, write: Write) {
        let owner = self.owner(node);
        let at_owner = self.registry(owner).filter(|_| !self.cuts.contains(&(node, owner)));
        at_owner.or(self.registry(node)).unwrap().write(&self.service, write).unwrap();
    }

    pub fn list(&self, node: usize) -> Vec<Arc<Instance>> {
        let list = |service: &Service| service.hosts().into_iter().map(|it| it.instance).collect();
        self.registry(node).unwrap().read(&self.service, list).unwrap_or_default()
    }

    pub fn ports(&self, node: usize) -> Vec<u16> {
        self.list(node).iter().map(|instance| instance.address.port()).collect()
    }

    pub fn pass(&mut self, seconds: u64) {
        (0..seconds * 1000 / STEP_MS).for_each(|_| self.step());
    }

    pub fn step(&mut self) {
        self.now += STEP_MS;
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            let Some(replica) = node.replica.as_ref().filter(|_| !node.paused) else { continue };
            replica.registry.local.clock.observe(EPOCH_MS + self.now + node.skew_ms);
            replica.registry.advance(Duration::from_millis(STEP_MS));
            if self.rng.f32() >= self.mishaps {
                self.greet(index);
            }
            self.poll(index);
        }
        while let Some(Packet { from, to, message, .. }) = self.next_packet() {
            let is_cut = self.cuts.contains(&(from.node as usize, to));
            if let Some(replica) = self.nodes[to].replica.as_mut().filter(|_| !is_cut) {
                replica.receive(from, message, replica.registry.local.timers.now());
                self.poll(to);
            }
        }
    }

    fn next_packet(&mut self) -> Option<Packet> {
        let is_due = |packet: &Packet| packet.at <= self.now && !self.nodes[packet.to].paused;
        let place = self.in_flight.iter().position(is_due)?;
        Some(self.in_flight.remove(place))
    }

    fn poll(&mut self, index: usize) {
        let Node { replica: Some(replica), note, .. } = &mut self.nodes[index] else { return };
        let (from, now) = (replica.run, replica.registry.local.timers.now());
        let output = replica.poll(now);
        note.extend(output.noted);
        if output.note_is_stale {
            *note = replica.kept(now).into_iter().map(Entry::Copy).collect();
        }
        for (to, message) in output.sends {
            self.sent_bytes += size(&message);
            let mut happens = || self.rng.f32() < self.mishaps;
            let (is_lost, is_repeated, is_late) = (happens(), happens(), happens());
            let mut send = |is_late: bool, message| {
                let at = self.now + if is_late { self.rng.u64(..2500) } else { 0 };
                self.in_flight.push(Packet { at, from, to: to as usize, message });
            };
            if is_repeated {
                send(true, message.clone());
            }
            if !is_lost {
                send(is_late, message);
            }
        }
    }

    /// Tells a node what its greetings would find.
    fn greet(&mut self, viewer: usize) {
        let known = &self.nodes[viewer].replica.as_ref().unwrap().peers;
        let find = |(index, node): (usize, &Node)| {
            let earlier = known.iter().find(|peer| peer.id == index as u64);
            let is_reached = !node.paused && !self.cuts.contains(&(viewer, index));
            let answer = node.replica.as_ref().filter(|_| is_reached);
            Peer {
                id: index as u64,
                run: answer.map(|it| it.run.id).or(earlier.and_then(|it| it.run)),
                address: None,
                state: if answer.is_some() { Liveness::Up } else { Liveness::Down },
                gone: answer.is_none() && (is_reached || earlier.is_some_and(|it| it.gone)),
                serving: answer.is_some_and(Replica::is_loaded),
            }
        };
        let others = self.nodes.iter().enumerate().filter(|(index, _)| *index != viewer);
        let peers: Vec<Peer> = others.map(find).collect();
        let replica = self.nodes[viewer].replica.as_mut().unwrap();
        if replica.peers != peers {
            replica.set_peers(peers, replica.registry.local.timers.now());
        }
    }
}

fn size(message: &Message) -> usize {
    match message {
        Message::Deltas(it) => it.records.iter().map(|record| record.weight()).sum(),
        Message::Chunk(it) => it.records.iter().map(|record| record.weight()).sum(),
        Message::Digest(it) => size_of_val(&it.copies[..]),
        Message::Want(it) => size_of_val(it),
    }
}
