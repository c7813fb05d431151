//! From the start of a node until it may serve.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::Context;
use tokio::time::sleep;

use crate::cluster::members::{Found, in_words};
use crate::cluster::node::Node;
use crate::cluster::raft::{Metrics, seats};
use crate::cluster::{Removed, name_of, random_id};

/// How long a returning member waits for a leader before it serves what it has.
const LEADER_PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const REPEAT_EVERY: Duration = Duration::from_secs(5);
const ASIDE: &str = "set-aside";
const ASIDE_UNFINISHED: &str = "set-aside.part";

/// Empties a data folder of its store, so that the node starts under a new id. The last store to
/// be set aside is kept.
pub fn set_aside(dir: &Path) -> io::Result<()> {
    let unless_gone = |result: io::Result<()>| match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    };
    let (unfinished, aside) = (dir.join(ASIDE_UNFINISHED), dir.join(ASIDE));
    fs::create_dir_all(&unfinished)?;
    // The log goes first: a folder without one counts as lost, so a crash here leads back here.
    for part in nacre_storage::PARTS {
        unless_gone(fs::rename(dir.join(part), unfinished.join(part)))?;
        fs::File::open(dir)?.sync_all()?;
    }
    unless_gone(fs::remove_dir_all(&aside))?;
    fs::rename(unfinished, &aside)?;
    tracing::warn!("the old data is now in {}; rejoining under a new id", aside.display());
    Ok(())
}

impl Node {
    pub async fn join(&self) -> anyhow::Result<()> {
        let is_returning = self.voters().contains(&self.id);
        let mut last_progress = (Instant::now(), None);
        let mut last_told = (Instant::now(), String::new());
        let mut goal = None;
        loop {
            anyhow::ensure!(!self.removed.is_cancelled(), Removed);
            let applied = self.metrics(|metrics| metrics.last_applied);
            if applied != last_progress.1 {
                last_progress = (Instant::now(), applied);
            }
            let reason = if self.cluster.get().is_none() {
                self.try_to_found().await?
            } else if is_returning && last_progress.0.elapsed() > LEADER_PATIENCE {
                tracing::warn!(
                    "no leader has brought this node up to date; serving the data that it has, which may be old"
                );
                return Ok(());
            } else {
                match self.still_to_do(&mut goal) {
                    Some(reason) => reason,
                    None => return Ok(()),
                }
            };
            if last_told.0.elapsed() > REPEAT_EVERY && last_told.1 != reason {
                tracing::warn!("not ready: {reason}");
                last_told = (Instant::now(), reason.clone());
            }
            *self.waiting.lock() = Some(reason);
            sleep(LOOK_EVERY).await;
        }
    }

    fn is_voter(&self, metrics: &Metrics) -> bool {
        let configs = metrics.committed_membership_config.get_joint_config();
        matches!(&configs[..], [voters] if voters.contains(&self.id))
    }

    /// `goal` is the first commit index heard of. Under steady writes a later one is never reached.
    fn still_to_do(&self, goal: &mut Option<u64>) -> Option<String> {
        let (committed, applied, is_voter) = self.metrics(|metrics| {
            let committed =
                metrics.cluster_committed.filter(|id| id.leader_id.term == metrics.current_term);
            (committed, metrics.last_applied.map_or(0, |id| id.index), self.is_voter(metrics))
        });
        let has_leader = self.leader().is_some();
        *goal = goal.or(committed.filter(|_| has_leader).map(|id| id.index));
        match *goal {
            None => Some(self.with_troubles("waiting for a leader")),
            Some(goal) if applied < goal => {
                Some(format!("catching up, at entry {applied} of {goal}"))
            }
            _ if !is_voter => Some(self.with_troubles("caught up, and waiting to be made a voter")),
            _ => (!self.has_greeted_all()).then(|| "greeting the other members".to_owned()),
        }
    }

    fn has_greeted_all(&self) -> bool {
        let (listing, roster) = (self.listing.borrow().clone(), self.roster.lock());
        listing.tried && roster.listed == listing.addresses && roster.all_tried()
    }

    fn with_troubles(&self, reason: &str) -> String {
        [vec![reason.to_owned()], self.troubles()].concat().join("; ")
    }

    /// Founds the cluster if the time has come and it falls to this node. Says what it waits for.
    async fn try_to_found(&self) -> anyhow::Result<String> {
        let founders = self.founders();
        // Said and acted on in one task, so this node never offers one set while founding another.
        let offer = founders.clone().unwrap_or_default();
        if std::mem::replace(&mut *self.founders.lock(), offer.clone()) != offer {
            self.hurry.send_replace(());
        }
        if let Err(reason) = founders {
            return Ok(self.with_troubles(&reason));
        }
        let differing: Vec<_> = {
            let roster = self.roster.lock();
            let others = offer.iter().filter_map(|id| roster.nodes.get(id));
            others
                .filter(|other| other.greeting.founders != offer)
                .map(|other| other.address.clone())
                .collect()
        };
        if !differing.is_empty() {
            return Ok(format!(
                "waiting to found a cluster, until {} see the same nodes as this one",
                in_words(differing)
            ));
        }
        let cluster = random_id()?;
        if offer.first() == Some(&self.id) && self.cluster.set(cluster).is_ok() {
            tracing::info!("founding the cluster {} with {} nodes", name_of(cluster), offer.len());
            let founded = self.raft.initialize(seats(cluster, &offer)).await;
            founded
                .context("cannot found a cluster; this node has no data, so empty its folder")?;
        }
        Ok("founding a cluster".to_owned())
    }

    /// The nodes at the listed addresses, if all of them answer and are empty.
    fn founders(&self) -> Result<BTreeSet<u64>, String> {
        let roster = self.roster.lock();
        let (mut ids, mut all_answer) = (BTreeSet::new(), true);
        for (address, found) in roster.at_listed() {
            match found {
                Found::Me => _ = ids.insert(self.id),
                Found::Node(id)
                    if roster
                        .nodes
                        .get(id)
                        .is_some_and(|known| known.greeting.cluster.is_some()) =>
                {
                    return Err(format!(
                        "waiting for the leader of the cluster at {address} to find this node in its list and add it"
                    ));
                }
                Found::Node(id) => _ = ids.insert(*id),
                Found::Untried | Found::Trouble(_) => all_answer = false,
            }
        }
        let (dir, size) = (&self.peering.data_dir, self.peering.size);
        // Were every member damaged at once, a new cluster would serve an empty store as the truth.
        if let Some(aside) =
            [ASIDE, ASIDE_UNFINISHED].map(|name| dir.join(name)).iter().find(|path| path.exists())
        {
            return Err(format!(
                "waiting for a cluster to rejoin. This node founds none while it has earlier data in {}",
                aside.display()
            ));
        }
        if !all_answer || !ids.contains(&self.id) {
            return Err("waiting for every listed node, to found or join a cluster".to_owned());
        }
        if ids.len() < size {
            return Err(format!(
                "waiting to found a cluster: {} of {size} nodes are listed",
                ids.len()
            ));
        }
        Ok(ids)
    }
}
