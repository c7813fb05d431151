//! Random faults, then healing. `NACRE_SEEDS=5000..9000` runs other seeds.

use std::collections::BTreeSet;

use super::world::{STEP_MS, World, instance};
use crate::model::Instance;
use crate::naming::beats::Write;
use crate::naming::claim::Holder;

/// Providers below this port live throughout. The others come and go.
const STEADY: u16 = 2;
const PROVIDERS: u16 = 6;

/// Even ports connect, and odd ones beat.
struct Provider {
    instance: Instance,
    is_alive: bool,
    /// The node and the run that hold its connection.
    connection: Option<(usize, u64)>,
    next_beat: u64,
}

struct Trial {
    world: World,
    providers: Vec<Provider>,
    /// Connections that have closed, which a paused node has yet to notice.
    closed: Vec<(usize, u64, u16)>,
    /// Each node that has listed a steady provider, and must go on doing so, across restarts too.
    listed: BTreeSet<(usize, u16)>,
}

impl Trial {
    fn fault(&mut self) {
        let world = &mut self.world;
        let [node, other] = [(); 2].map(|()| world.rng.usize(..world.nodes.len()));
        let is_running = world.nodes[node].replica.is_some();
        match world.rng.u8(..20) {
            _ if !is_running => world.start(node),
            0 | 1 => world.kill(node),
            2 => (0..world.nodes.len()).for_each(|node| world.kill(node)),
            3 | 4 => world.nodes[node].paused ^= true,
            5 | 6 => _ = world.cuts.insert((node, other)),
            7 => world.isolate(node),
            8 => world.cuts.clear(),
            9 => world.nodes[node].skew_ms = world.rng.u64(..3_600_000),
            _ => {}
        }
    }

    fn serving_node(&mut self) -> Option<usize> {
        let world = &mut self.world;
        let nodes = (0..world.nodes.len()).filter(|&node| world.registry(node).is_some());
        let nodes: Vec<usize> = nodes.collect();
        world.rng.choice(nodes)
    }

    /// One provider starts, deregisters or dies.
    fn churn(&mut self) {
        let (port, via) = (self.world.rng.u16(STEADY..PROVIDERS), self.serving_node());
        let (world, provider) = (&mut self.world, &mut self.providers[usize::from(port)]);
        provider.is_alive ^= true;
        provider.instance.weight += 1.0;
        let connection = provider.connection.take();
        self.closed.extend(connection.map(|(node, run)| (node, run, port)));
        match via.filter(|_| port % 2 == 1) {
            Some(node) if provider.is_alive => {
                world.write(node, Write::Register(provider.instance.clone()))
            }
            Some(node) if world.rng.bool() => {
                world.write(node, Write::Deregister(instance(port).address))
            }
            _ => {}
        }
    }

    fn step(&mut self) {
        let world = &self.world;
        self.closed.retain(|&(node, run, port)| {
            let (holder, address) = (Holder::numbered(port), instance(port).address);
            if world.nodes[node].runs == run && world.registry(node).is_some() {
                world.edit(node, |service| service.claims.release(holder, &address));
            }
            world.nodes[node].paused
        });
        for port in 0..PROVIDERS {
            let Some(node) = self.serving_node() else { break };
            let (world, provider) = (&self.world, &mut self.providers[usize::from(port)]);
            let holds = |&(node, run): &(usize, u64)| {
                world.nodes[node].runs == run && world.nodes[node].replica.is_some()
            };
            if provider.is_alive
                && port % 2 == 0
                && !provider.connection.as_ref().is_some_and(holds)
            {
                world.connect(node, provider.instance.clone());
                provider.connection = Some((node, world.nodes[node].runs));
            } else if provider.is_alive && port % 2 == 1 && provider.next_beat <= world.now {
                world.write(
                    node,
                    Write::Beat(instance(port).address, Some(provider.instance.clone())),
                );
                provider.next_beat = world.now + 5000;
            }
        }
        self.world.step();
        for node in (0..self.world.nodes.len()).filter(|&node| self.world.registry(node).is_some())
        {
            let ports = self.world.ports(node);
            for port in 0..STEADY {
                if ports.contains(&port) {
                    self.listed.insert((node, port));
                } else {
                    assert!(
                        !self.listed.contains(&(node, port)),
                        "node {node} lost provider {port}"
                    );
                }
            }
        }
    }

    fn pass(&mut self, seconds: u64) {
        (0..seconds * 1000 / STEP_MS).for_each(|_| self.step());
    }

    fn heal(&mut self) {
        let world = &mut self.world;
        world.mishaps = 0.0;
        world.cuts.clear();
        for node in 0..world.nodes.len() {
            world.nodes[node].paused = false;
            if world.nodes[node].replica.is_none() {
                world.start(node);
            }
        }
    }

    fn assert_nodes_agree(&self) {
        for node in 1..self.world.nodes.len() {
            assert_eq!(self.world.list(0), self.world.list(node), "nodes 0 and {node} differ");
        }
    }
}

fn try_seed(seed: u64) {
    let provider = |port| Provider {
        instance: instance(port),
        is_alive: true,
        connection: None,
        next_beat: 0,
    };
    let mut trial = Trial {
        world: World::new(seed, if seed.is_multiple_of(16) { 5 } else { 3 }),
        providers: (0..PROVIDERS).map(provider).collect(),
        closed: Vec::new(),
        listed: BTreeSet::new(),
    };
    trial.world.mishaps = trial.world.rng.f32() * 0.3;
    let is_long = seed.is_multiple_of(10);
    for _ in 0..if is_long { 50 } else { 10 } {
        trial.fault();
        trial.churn();
        trial.step();
    }
    trial.heal();
    trial.pass(5);
    trial.assert_nodes_agree();
    // Of a registration and a deregistration on two sides of a partition either may win, until the next beat.
    trial.providers.iter_mut().for_each(|provider| provider.next_beat = 0);
    trial.step();
    let alive = (0..PROVIDERS).filter(|&port| trial.providers[usize::from(port)].is_alive);
    let (alive, listed): (Vec<u16>, _) = (alive.collect(), trial.world.ports(0));
    assert!(
        alive.iter().all(|port| listed.contains(port)),
        "{alive:?} live, {listed:?} are listed"
    );
    if is_long {
        // By now a provider that died unseen has used up every grace.
        trial.pass(75);
        trial.assert_nodes_agree();
        assert_eq!(trial.world.ports(0), alive, "ghosts");
        assert!(trial.world.list(0).iter().all(|instance| instance.healthy));
    }
}

#[test]
fn live_providers_stay_listed_through_faults_and_nodes_agree_soon_after() {
    let seeds = std::env::var("NACRE_SEEDS").unwrap_or_else(|_| "0..2000".into());
    let (first, end) = seeds.split_once("..").expect("NACRE_SEEDS is a range");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let fails = |seed: &u64| std::panic::catch_unwind(|| try_seed(*seed)).is_err();
    let failed: Vec<u64> = seeds.filter(fails).take(8).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
