//! Writers, readers and listeners of a fixed set of configs.

use std::cell::{Cell, RefCell};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::Value;

use super::Load;
use crate::client::changing::Configs;
use crate::client::check;
use crate::client::data::{KIB, content};
use crate::client::grpc::{CHANGE_PUSH, Connection, Module};
use crate::client::grpc_calls as calls;

const KEYS: usize = 120;
const SIZE: usize = 8 * KIB;
const LISTENERS: usize = 60;
/// At each node.
const WRITES_A_SECOND: u32 = 10;
const GETS_A_SECOND: u32 = 30;

/// A version's number leaves its key as the remainder by `KEYS`. `None` is a config that does not exist.
type Version = Option<usize>;

pub struct Clients<'a> {
    load: &'a Load,
    configs: RefCell<Configs>,
    written: [Cell<Version>; KEYS],
    /// Listener `n` follows key `n`.
    heard: [Cell<Version>; LISTENERS],
}

fn name(key: usize) -> String {
    format!("soak-{key}")
}

impl<'a> Clients<'a> {
    pub fn new(load: &'a Load) -> Self {
        let configs = RefCell::new(Configs::of_size(SIZE));
        Self {
            load,
            configs,
            written: [const { Cell::new(None) }; _],
            heard: [const { Cell::new(None) }; _],
        }
    }

    /// Ends only if something fails.
    pub async fn run(&self) -> Result<()> {
        let nodes = || 0..self.load.nodes.len();
        let writers = try_join_all(nodes().map(|node| self.write(node)));
        let readers = try_join_all(nodes().map(|node| self.read(node)));
        let listeners = try_join_all((0..LISTENERS).map(|key| self.listen(key)));
        tokio::try_join!(writers, readers, listeners).map(drop)
    }

    pub async fn ensure_agreed(&self) -> Result<()> {
        for &node in &self.load.nodes {
            let reader = Connection::open(node, Module::Config).await?;
            for (key, written) in self.written.iter().enumerate() {
                let held = self.get(&reader, key).await?;
                ensure!(
                    held == written.get(),
                    "{node} holds {held:?} of key {key}, not {:?}",
                    written.get()
                );
            }
        }
        for (key, (heard, written)) in self.heard.iter().zip(&self.written).enumerate() {
            ensure!(
                heard == written,
                "the listener of key {key} has {:?}, not {:?}",
                heard.get(),
                written.get()
            );
        }
        Ok(())
    }

    /// Each key has one writer, which must read back what it wrote. One write in eleven deletes.
    async fn write(&self, node: usize) -> Result<()> {
        let writer = Connection::open(self.load.node(node), Module::Config).await?;
        let write = async |step: usize| {
            if !self.load.is_changing.get() {
                return Ok(());
            }
            let number = step * self.load.nodes.len() + node;
            let (key, version) = (number % KEYS, (step % 11 != 10).then_some(number));
            let call = match version {
                Some(version) => calls::publish(&name(key), &content(SIZE, version)),
                None => calls::remove_config(&name(key)),
            };
            writer.call(&call).await?;
            self.written[key].set(version);
            let read = self.get(&writer, key).await?;
            ensure!(read == version, "wrote {version:?} to key {key}, and read {read:?}");
            Ok(())
        };
        self.load.repeat("writing a config", WRITES_A_SECOND, write).await
    }

    async fn read(&self, node: usize) -> Result<()> {
        let reader = Connection::open(self.load.node(node), Module::Config).await?;
        let get = async |step: usize| self.get(&reader, step % KEYS).await.map(drop);
        self.load.repeat("reading a config", GETS_A_SECOND, get).await
    }

    /// On another node than the key's writer.
    async fn listen(&self, key: usize) -> Result<()> {
        let mut listener = Connection::open(self.load.node(key + 1), Module::Config).await?;
        loop {
            let version = self.get(&listener, key).await?;
            self.heard[key].set(version);
            let md5 = version.map(|it| self.configs.borrow_mut().version(it).md5.clone());
            let answer = listener.ask(&calls::listen(&name(key), &md5.unwrap_or_default())).await?;
            check::success(&answer)?;
            if serde_json::from_slice::<Value>(&answer)?["changedConfigs"][0].is_null() {
                let push = listener.next_push(CHANGE_PUSH).await?;
                check::change_notice(&push.message.json, &name(key))?;
            }
        }
    }

    async fn get(&self, connection: &Connection, key: usize) -> Result<Version> {
        let json = connection.ask(&calls::get_config(&name(key))).await?;
        let version = self.configs.borrow_mut().read(&json)?;
        ensure!(version.is_none_or(|it| it % KEYS == key), "key {key} has another's content");
        Ok(version)
    }
}
