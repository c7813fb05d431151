//! The next change of membership, from what the leader sees. Pure.

use std::collections::BTreeSet;

use crate::cluster::NodeId;

/// How a member, or a node at a listed address, looks to the leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Listed, answering and empty.
    Empty,
    CaughtUp,
    Behind,
    /// Its address is listed, and silent. It is expected back.
    Away,
    /// Another node answers at its address.
    Superseded,
    /// Silent, and not known to be at any listed address.
    Adrift {
        down: bool,
    },
}

pub struct Scene {
    pub voters: Vec<(NodeId, Sight)>,
    pub learners: Vec<(NodeId, Sight)>,
    pub outsiders: Vec<(NodeId, Sight)>,
    /// A change of voters was left half made.
    pub unfinished: Option<BTreeSet<NodeId>>,
    /// A friend answers at every listed address.
    pub all_answer: bool,
    pub size: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    AddLearners(BTreeSet<NodeId>),
    DropLearners(BTreeSet<NodeId>),
    SetVoters(BTreeSet<NodeId>),
}

fn those(nodes: &[(NodeId, Sight)], wanted: impl Fn(Sight) -> bool) -> BTreeSet<NodeId> {
    nodes.iter().filter(|(_, sight)| wanted(*sight)).map(|(id, _)| *id).collect()
}

impl Scene {
    pub fn next_step(&self) -> Option<Step> {
        let some = |ids: BTreeSet<NodeId>| (!ids.is_empty()).then_some(ids);
        let is_lost = |sight| matches!(sight, Sight::Superseded | Sight::Adrift { down: true });
        (self.unfinished.clone().map(Step::SetVoters))
            .or_else(|| {
                some(those(&self.outsiders, |sight| sight == Sight::Empty)).map(Step::AddLearners)
            })
            .or_else(|| some(those(&self.learners, is_lost)).map(Step::DropLearners))
            .or_else(|| self.promotion().map(Step::SetVoters))
    }

    fn promotion(&self) -> Option<BTreeSet<NodeId>> {
        let ready = those(&self.learners, |sight| sight == Sight::CaughtUp);
        // Two voters fail twice as often as one, so a lone node waits for all of its company.
        let is_complete =
            self.all_answer && ready.len() == self.learners.len() && ready.len() + 1 >= self.size;
        if ready.is_empty() || (self.voters.len() == 1 && !is_complete) {
            return None;
        }
        // Each newcomer takes the place of at most one voter, so the cluster never shrinks unasked.
        let mut replaced = Vec::from_iter(those(&self.voters, |sight| sight == Sight::Superseded));
        if replaced.len() < ready.len() {
            let adrift = those(&self.voters, |sight| matches!(sight, Sight::Adrift { .. }));
            let down = those(&self.voters, |sight| sight == Sight::Adrift { down: true });
            // Until every address has answered, a voter that is adrift may be at one of them.
            if !adrift.is_empty() && (!self.all_answer || adrift != down) {
                return None;
            }
            replaced.extend(down);
        }
        replaced.truncate(ready.len());
        let staying = self.voters.iter().map(|(id, _)| *id).filter(|id| !replaced.contains(id));
        Some(staying.chain(ready).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::Sight::*;
    use super::*;

    /// Voters are numbered from 1, and learners from 11.
    fn voters_after(voters: &[Sight], learners: &[Sight], all_answer: bool) -> Option<Vec<NodeId>> {
        let number = |from, sights: &[Sight]| (from..).zip(sights.iter().copied()).collect();
        let (voters, learners) = (number(1, voters), number(11, learners));
        let scene =
            Scene { voters, learners, outsiders: vec![], unfinished: None, all_answer, size: 1 };
        scene.promotion().map(Vec::from_iter)
    }

    #[test]
    fn a_lone_node_promotes_its_company_together() {
        assert_eq!(voters_after(&[CaughtUp], &[CaughtUp], false), None);
        assert_eq!(voters_after(&[CaughtUp], &[CaughtUp, Behind], true), None);
        assert_eq!(voters_after(&[CaughtUp], &[CaughtUp; 2], true), Some(vec![1, 11, 12]));
    }

    #[test]
    fn a_newcomer_replaces_only_a_voter_that_will_not_be_back() {
        let after =
            |third, all_answer| voters_after(&[CaughtUp, CaughtUp, third], &[CaughtUp], all_answer);
        assert_eq!(after(Superseded, false), Some(vec![1, 2, 11]));
        assert_eq!(after(Adrift { down: true }, true), Some(vec![1, 2, 11]));
        assert_eq!(after(Adrift { down: true }, false), None);
        assert_eq!(after(Adrift { down: false }, true), None);
        assert_eq!(after(Away, false), Some(vec![1, 2, 3, 11]));
    }

    #[test]
    fn the_cluster_never_shrinks_unasked() {
        let voters = [CaughtUp, CaughtUp, CaughtUp, Superseded, Adrift { down: true }];
        assert_eq!(voters_after(&voters, &[], true), None);
        assert_eq!(voters_after(&voters, &[CaughtUp], true), Some(vec![1, 2, 3, 5, 11]));
    }
}
