//! A cluster of real server processes. `cluster[i]` is a `Server`.

use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use super::relay::{Cuts, Relay};
use super::{Server, eventually, http};

const SECRET: &str = "a secret that only the tests of one cluster share";
const PEER_PORT_OFFSET: u16 = 1001;
/// From a node's own port to the one at which its relay is listed.
const RELAY_OFFSET: u16 = 2000;

pub struct Cluster {
    pub nodes: Vec<Server>,
    /// Holds the one `cluster.conf` that all nodes read.
    dir: TempDir,
    variables: Vec<(String, String)>,
    cuts: Option<Cuts>,
    relays: Vec<Option<Relay>>,
}

impl Cluster {
    /// Listed, and not yet started.
    pub fn new(size: usize, variables: &[(&str, &str)]) -> Self {
        Self::build(size, variables, None)
    }

    fn build(size: usize, variables: &[(&str, &str)], cuts: Option<Cuts>) -> Self {
        let dir = TempDir::new().unwrap();
        let conf = dir.path().join("cluster.conf");
        let own =
            [("NACRE_CLUSTER_SECRET", SECRET), ("NACRE_CLUSTER_CONF", conf.to_str().unwrap())];
        let variables =
            own.iter().chain(variables).map(|&(name, value)| (name.into(), value.into())).collect();
        let mut cluster = Self { nodes: Vec::new(), dir, variables, cuts, relays: Vec::new() };
        (0..size).for_each(|_| cluster.add(Server::new(&[])));
        cluster.list(0..size);
        cluster
    }

    pub async fn start(size: usize) -> Self {
        Self::start_with(size, &[]).await
    }

    pub async fn start_with(size: usize, variables: &[(&str, &str)]) -> Self {
        let mut cluster = Self::new(size, variables);
        cluster.restart(0..size).await;
        cluster
    }

    /// One that `cut` works on. Its nodes know each other by the addresses of their relays, so
    /// start and end them through the cluster, which opens and closes those.
    pub async fn start_with_relays(size: usize, variables: &[(&str, &str)]) -> Self {
        let mut cluster = Self::build(size, variables, Some(Cuts::default()));
        cluster.restart(0..size).await;
        cluster
    }

    /// Gives it the cluster's settings, but neither lists nor starts it.
    pub fn add(&mut self, mut server: Server) {
        server.variables.extend(self.variables.iter().cloned());
        self.nodes.push(server);
        self.relays.push(None);
    }

    pub fn conf(&self) -> PathBuf {
        self.dir.path().join("cluster.conf")
    }

    pub fn listed_address(&self, node: usize) -> SocketAddr {
        shifted(self[node].address, if self.cuts.is_some() { RELAY_OFFSET } else { 0 })
    }

    /// Replaces `cluster.conf`, as an editor does.
    pub fn list(&self, nodes: impl IntoIterator<Item = usize>) {
        let lines: String =
            nodes.into_iter().map(|node| format!("{}\n", self.listed_address(node))).collect();
        let draft = self.dir.path().join("draft");
        std::fs::write(&draft, lines).unwrap();
        std::fs::rename(draft, self.conf()).unwrap();
    }

    pub fn spawn(&mut self, node: usize) {
        self[node].spawn();
        let [front, back] =
            [self.listed_address(node), self[node].address].map(|at| shifted(at, PEER_PORT_OFFSET));
        if let Some(cuts) = &self.cuts {
            self.relays[node].get_or_insert_with(|| Relay::open(front, back, cuts));
        }
    }

    /// Kills those that run, starts all together, and waits until each is ready and sees the others so.
    pub async fn restart(&mut self, nodes: impl IntoIterator<Item = usize>) {
        let nodes = Vec::from_iter(nodes);
        nodes.iter().for_each(|&node| self.spawn(node));
        for &node in &nodes {
            self[node].wait_until_ready().await;
        }
        for &node in &nodes {
            for &other in &nodes {
                self.wait_for_state(node, other, "UP").await;
            }
        }
    }

    pub fn kill(&mut self, node: usize) {
        self[node].kill();
        self.relays[node] = None;
    }

    pub async fn stop(&mut self, node: usize) {
        assert!(self[node].stop().await.success());
        self.kill(node);
    }

    /// From now on the calls of `from` do not reach `to`. The calls of `to` still reach `from`.
    pub fn cut(&self, from: usize, to: usize) {
        let way = (self[from].address.ip(), self[to].address.ip());
        self.cuts.as_ref().expect("a cluster with relays").send_modify(|cuts| _ = cuts.insert(way));
    }

    pub fn isolate(&self, node: usize) {
        for other in (0..self.nodes.len()).filter(|&other| other != node) {
            self.cut(node, other);
            self.cut(other, node);
        }
    }

    pub fn heal(&self) {
        self.cuts.as_ref().expect("a cluster with relays").send_modify(|cuts| cuts.clear());
    }

    /// The members as `viewer` lists them on the Nacos route, or none if it does not answer.
    pub async fn members(&self, viewer: usize) -> Vec<Value> {
        let reply = http::Request::new("GET", "/v1/core/cluster/nodes")
            .try_send(self[viewer].address)
            .await;
        let reply = reply.ok().filter(|reply| reply.status == 200);
        reply.map(|reply| reply.json()["data"].as_array().unwrap().clone()).unwrap_or_default()
    }

    pub async fn member(&self, viewer: usize, node: usize) -> Option<Value> {
        let address = self.listed_address(node).to_string();
        self.members(viewer).await.into_iter().find(|member| member["address"] == address)
    }

    pub async fn wait_for_state(&self, viewer: usize, node: usize, state: &str) {
        let what = format!("node {viewer} to see node {node} as {state}");
        eventually(&what, async || {
            self.member(viewer, node).await.filter(|member| member["state"] == state)
        })
        .await;
    }

    /// The node that `viewer` follows, once it has one.
    pub async fn leader(&self, viewer: usize) -> usize {
        eventually("a leader", async || {
            let members = self.members(viewer).await;
            let leader = members.iter().find(|member| member["extendInfo"]["role"] == "leader")?;
            (0..self.nodes.len())
                .find(|&node| leader["address"] == self.listed_address(node).to_string())
        })
        .await
    }
}

fn shifted(address: SocketAddr, by: u16) -> SocketAddr {
    (address.ip(), address.port() + by).into()
}

impl Index<usize> for Cluster {
    type Output = Server;

    fn index(&self, node: usize) -> &Server {
        &self.nodes[node]
    }
}

impl IndexMut<usize> for Cluster {
    fn index_mut(&mut self, node: usize) -> &mut Server {
        &mut self.nodes[node]
    }
}
