//! Ways in which registries are known to lose instances or to keep ghosts.

use super::world::{World, instance};
use crate::naming::beats::Write;

impl World {
    #[track_caller]
    fn assert_all_list(&self, ports: &[u16]) {
        for node in (0..self.nodes.len()).filter(|&node| self.registry(node).is_some()) {
            assert_eq!(self.ports(node), ports, "on node {node}");
        }
    }

    fn with_providers_at_0(ports: impl IntoIterator<Item = u16>) -> Self {
        let mut world = Self::new(0, 3);
        ports.into_iter().for_each(|port| world.connect(0, instance(port)));
        world.pass(1);
        world
    }
}

#[test]
fn the_instances_of_a_dead_node_stay_40_seconds_unless_their_clients_speak() {
    let mut world = World::with_providers_at_0(1..=3);
    world.kill(0);
    world.connect(1, instance(1));
    world.deregister(2, 2);
    world.pass(1);
    world.assert_all_list(&[1, 3]);
    world.pass(38);
    world.assert_all_list(&[1, 3]);
    world.pass(2);
    world.assert_all_list(&[1]);
}

#[test]
fn those_of_an_unreachable_node_stay_180_seconds_and_return_with_it() {
    let mut world = World::with_providers_at_0([1]);
    world.isolate(0);
    world.pass(175);
    world.assert_all_list(&[1]);
    world.pass(10);
    assert_eq!([0, 1, 2].map(|node| world.ports(node).len()), [1, 0, 0]);
    world.cuts.clear();
    world.pass(2);
    world.assert_all_list(&[1]);
}

#[test]
fn a_third_node_bridges_a_broken_link_for_as_long_as_it_takes() {
    let mut world = World::with_providers_at_0([1]);
    world.cuts.extend([(0, 1), (1, 0)]);
    world.connect(0, instance(2));
    world.pass(200);
    world.assert_all_list(&[1, 2]);
}

#[test]
fn a_lost_removal_is_repaired_by_deltas_or_by_a_whole_copy() {
    for seconds in [2, 60] {
        let mut world = World::with_providers_at_0(1..=2);
        world.isolate(1);
        world.deregister(0, 1);
        world.pass(seconds);
        world.cuts.clear();
        world.pass(2);
        world.assert_all_list(&[2]);
    }
}

#[test]
fn an_old_note_brings_back_neither_a_removed_instance_nor_a_lapsed_one() {
    let mut world = World::with_providers_at_0(1..=2);
    world.kill(2);
    world.deregister(0, 1);
    world.pass(1);
    world.kill(0);
    world.start(2);
    world.pass(1);
    world.assert_all_list(&[2]);
    world.kill(2);
    world.pass(45);
    world.start(2);
    world.pass(1);
    world.assert_all_list(&[]);
}

#[test]
fn downtime_lengthens_the_grace_up_to_75_seconds() {
    for (downtime, grace) in [(0, 40), (20, 60), (200, 75)] {
        let mut world = World::with_providers_at_0([1]);
        (0..3).for_each(|node| world.kill(node));
        world.pass(downtime);
        (0..3).for_each(|node| world.start(node));
        world.pass(grace - 1);
        world.assert_all_list(&[1]);
        world.pass(2);
        world.assert_all_list(&[]);
    }
}

#[test]
fn heartbeats_are_adopted_and_expire_while_their_owner_is_down() {
    let mut world = World::new(0, 3);
    let owner = world.owner(0);
    [1, 2].into_iter().for_each(|port| world.write(0, Write::Register(instance(port))));
    world.pass(10);
    world.kill(owner);
    for round in 1..=12 {
        world.write((owner + 1) % 3, Write::Beat(instance(1).address, None));
        world.pass(5);
        world.assert_all_list(if round <= 6 { &[1, 2] } else { &[1] });
    }
}

#[test]
fn expiry_on_the_side_without_beats_removes_nothing_from_the_other() {
    for seconds in [20, 30, 45] {
        let mut world = World::new(0, 3);
        let (owner, other) = (world.owner(0), (world.owner(0) + 1) % 3);
        world.write(0, Write::Register(instance(1)));
        world.pass(1);
        world.isolate(owner);
        for second in 0..seconds + 60 {
            if second == seconds {
                world.cuts.clear();
            }
            if second % 5 == 0 {
                world.write(other, Write::Beat(instance(1).address, None));
            }
            world.pass(1);
            assert!(world.list(other)[0].healthy, "after {second} s");
        }
        world.assert_all_list(&[1]);
    }
}

#[test]
fn a_deregistration_holds_against_an_adoption_behind_a_partition() {
    let mut world = World::new(0, 3);
    let owner = world.owner(0);
    world.write(0, Write::Register(instance(1)));
    world.pass(1);
    world.isolate((owner + 1) % 3);
    (0..2).for_each(|_| world.write(owner, Write::Deregister(instance(1).address)));
    world.pass(12);
    world.cuts.clear();
    for _ in 0..30 {
        world.pass(2);
        world.assert_all_list(&[]);
    }
}

#[test]
fn the_later_registration_wins_though_its_node_has_the_slower_clock() {
    let mut world = World::new(0, 3);
    world.nodes[0].skew_ms = 3_600_000;
    for (node, weight) in [(0, 1.0), (1, 2.0)] {
        world.pass(1);
        world.connect(node, crate::model::Instance { weight, ..instance(1) });
    }
    world.pass(1);
    assert_eq!([0, 1, 2].map(|node| world.list(node)[0].weight), [2.0; 3]);
}

#[test]
fn an_empty_node_serves_only_once_it_has_every_chunk() {
    let mut world = World::with_providers_at_0(0..10_000);
    world.pass(35);
    world.kill(2);
    world.nodes[2].note.clear();
    world.mishaps = 0.3;
    world.start(2);
    while world.registry(2).is_none() {
        world.step();
    }
    assert_eq!(world.ports(2).len(), 10_000);
}

#[test]
fn traffic_at_rest_does_not_grow_with_the_instances() {
    let [few, many] = [1, 500].map(|count| {
        let mut world = World::with_providers_at_0(0..count);
        (0..count).for_each(|port| world.write(0, Write::Register(instance(1000 + port))));
        world.pass(1);
        world.sent_bytes = 0;
        (0..count)
            .for_each(|port| world.write(1, Write::Beat(instance(1000 + port).address, None)));
        world.pass(10);
        world.sent_bytes
    });
    assert_eq!(few, many);
}
