//! The SDK connections of each node, and moving them to even out the load. An SDK whose socket closes connects again,
//! to the next server on its list.

use std::sync::{Arc, Weak};

use arcstr::ArcStr;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::access::{Action, Caller, Resource};
use crate::cluster::{Cluster, Gathered, NodeId, Question};
use crate::model::{ClientInfo, Error, Result, SharedMap};

type Open = SharedMap<ArcStr, (Arc<ClientInfo>, Weak<dyn Closable>)>;

pub trait Closable: Send + Sync {
    fn close(&self);
}

pub struct Connections {
    open: Arc<Open>,
    cluster: Arc<Cluster>,
}

/// Keeps a connection listed.
pub struct Listed {
    open: Arc<Open>,
    client: Arc<ClientInfo>,
}

#[derive(Serialize, Deserialize)]
struct Count;

impl Question for Count {
    const NAME: &'static str = "count connections";
    type Answer = usize;
}

#[derive(Serialize, Deserialize)]
struct List;

impl Question for List {
    const NAME: &'static str = "list connections";
    type Answer = Vec<Arc<ClientInfo>>;
}

#[derive(Serialize, Deserialize)]
struct Shed {
    keep: usize,
}

impl Question for Shed {
    const NAME: &'static str = "shed connections";
    type Answer = usize;
}

impl Connections {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        let open = Arc::new(Open::default());
        cluster.answer_with(&open, |open, Count| async move { open.len() });
        cluster.answer_with(&open, |open, List| async move { list(&open) });
        cluster.answer_with(&open, |open, Shed { keep }| async move { shed(&open, keep) });
        Self { open, cluster }
    }

    pub fn add(&self, client: Arc<ClientInfo>, connection: Weak<dyn Closable>) -> Listed {
        self.open.insert(client.id.clone(), (client.clone(), connection));
        Listed { open: self.open.clone(), client }
    }

    pub fn here(&self, caller: &Caller) -> Result<Vec<Arc<ClientInfo>>> {
        caller.require(Action::Read, Resource::Server)?;
        Ok(list(&self.open))
    }

    /// Those of each node, this one included.
    pub async fn everywhere(&self, caller: &Caller) -> Result<Gathered<Vec<Arc<ClientInfo>>>> {
        let own = self.here(caller)?;
        let mut all = self.cluster.ask_all(&List).await;
        all.answers.push((self.cluster.node_id(), own));
        Ok(all)
    }

    /// Of this node and each one that answers.
    pub async fn counts(&self, caller: &Caller) -> Result<Vec<(NodeId, usize)>> {
        caller.require(Action::Read, Resource::Server)?;
        let mut counts = self.cluster.ask_all(&Count).await.answers;
        counts.push((self.cluster.node_id(), self.open.len()));
        Ok(counts)
    }

    pub fn close(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Action::Write, Resource::Server)?;
        let unknown = || Error::invalid("connectionId", "names no connection of this node");
        let connection = self.open.get(id).and_then(|entry| entry.1.upgrade());
        connection.map(|connection| connection.close()).ok_or_else(unknown)
    }

    /// Closes all but `keep` of this node's. Returns how many that was.
    pub fn shed(&self, caller: &Caller, keep: usize) -> Result<usize> {
        caller.require(Action::Write, Resource::Server)?;
        Ok(shed(&self.open, keep))
    }

    /// Has each node close those that it holds above the average by more than the share `slack`.
    pub async fn balance(&self, caller: &Caller, slack: f64) -> Result<usize> {
        caller.require(Action::Write, Resource::Server)?;
        if !(0.0..=1.0).contains(&slack) {
            return Err(Error::invalid("loaderFactor", "must be 0 to 1"));
        }
        let counts = self.counts(caller).await?;
        let average = counts.iter().map(|(_, count)| count).sum::<usize>().div_ceil(counts.len());
        let keep = (average as f64 * (1.0 + slack)) as usize;
        let crowded = counts.into_iter().filter(|&(_, count)| count > keep);
        let closed =
            try_join_all(crowded.map(async |(node, _)| match node == self.cluster.node_id() {
                true => Ok(shed(&self.open, keep)),
                false => self.cluster.ask(node, &Shed { keep }).await,
            }));
        Ok(closed.await?.into_iter().sum())
    }
}

fn list(open: &Open) -> Vec<Arc<ClientInfo>> {
    open.iter().map(|entry| entry.0.clone()).collect()
}

fn shed(open: &Open, keep: usize) -> usize {
    // Collected first: a connection that ends while it is held here takes itself off the list.
    let surplus: Vec<_> = open.iter().skip(keep).filter_map(|entry| entry.1.upgrade()).collect();
    surplus.iter().for_each(|connection| connection.close());
    surplus.len()
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.open.remove(&self.client.id);
    }
}
