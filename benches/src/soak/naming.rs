//! Instances of every kind that come and go, and their subscribers. Ephemeral addresses and some names are never used
//! twice, so that whatever a node fails to forget adds up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::net::TcpListener;

use super::Load;
use crate::client::check::{self, ListCheck};
use crate::client::data::{Instance, Life};
use crate::client::grpc::{Connection, LIST_PUSH, Module};
use crate::client::{grpc_calls, http, http_calls};
use crate::server::{await_instances, random};

/// The services of each kind of instance, by number.
const CONNECTED: Range<usize> = 0..20;
const BEATING: Range<usize> = 20..30;
const PERSISTENT: Range<usize> = 30..32;
const SERVICES: usize = PERSISTENT.end;

const VISITORS: usize = 200;
const VISITORS_A_SECOND: u32 = 10;
const BEATS_A_SECOND: u32 = 60;
const HEARTS: usize = 5 * BEATS_A_SECOND as usize;
const PERSISTENT_ADDRESSES: usize = 40;

pub struct Clients<'a> {
    load: &'a Load,
    registered: RefCell<[Vec<Instance>; SERVICES]>,
    /// The latest push to each service's subscriber.
    pushed: RefCell<[Bytes; SERVICES]>,
}

fn name(service: usize) -> String {
    format!("soak-{service}")
}

fn service_of(kind: Range<usize>, instance: Instance) -> usize {
    kind.start + instance.number % kind.len()
}

impl<'a> Clients<'a> {
    pub fn new(load: &'a Load) -> Self {
        Self { load, registered: RefCell::default(), pushed: RefCell::default() }
    }

    /// Ends only if something fails.
    pub async fn run(&self) -> Result<()> {
        let subscribers = try_join_all((0..SERVICES).map(|service| self.subscribe(service)));
        tokio::try_join!(subscribers, self.visit(), self.beat(), self.persist()).map(drop)
    }

    pub async fn ensure_agreed(&self) -> Result<()> {
        let registered = self.registered.borrow().clone();
        let readers = self.load.nodes.iter().map(|&node| Connection::open(node, Module::Naming));
        let readers = try_join_all(readers).await?;
        for (service, instances) in registered.iter().enumerate() {
            let (query, mut list) =
                (grpc_calls::query(&name(service)), ListCheck::new(&name(service), instances));
            for reader in &readers {
                reader.expect_list(&query, &mut list).await.with_context(|| name(service))?;
            }
            list.push(&self.pushed.borrow()[service])
                .with_context(|| format!("the subscriber of {}", name(service)))?;
        }
        // Each visitor also has an instance in a service of its own.
        let count = registered.iter().chain(&registered[CONNECTED]).map(Vec::len).sum();
        try_join_all(self.load.nodes.iter().map(|&node| await_instances(node, count)))
            .await
            .map(drop)
    }

    /// Notes that an instance is there from now on, and gives its service.
    fn enter(&self, kind: Range<usize>, instance: Instance) -> String {
        let service = service_of(kind, instance);
        self.registered.borrow_mut()[service].push(instance);
        name(service)
    }

    fn leave(&self, kind: Range<usize>, instance: Instance) -> String {
        let service = service_of(kind, instance);
        self.registered.borrow_mut()[service].retain(|it| *it != instance);
        name(service)
    }

    async fn subscribe(&self, service: usize) -> Result<()> {
        let mut subscriber = Connection::open(self.load.node(service), Module::Naming).await?;
        subscriber.call(&grpc_calls::subscribe(&name(service))).await?;
        loop {
            let push = subscriber.next_push(LIST_PUSH).await?;
            self.pushed.borrow_mut()[service] = push.message.json;
        }
    }

    /// A visitor connects, registers, subscribes and listens. It stays for 20 s, and every other one deregisters.
    async fn visit(&self) -> Result<()> {
        let mut visitors = VecDeque::new();
        let visit = async |number: usize| {
            if !self.load.is_changing.get() {
                return Ok(());
            }
            let (instance, own) = (Instance::new(number), format!("visitor-{number}"));
            let visitor = Connection::open(self.load.node(number), Module::Naming).await?;
            visitor.call(&grpc_calls::register(&self.enter(CONNECTED, instance), instance)).await?;
            visitor.call(&grpc_calls::register(&own, instance)).await?;
            visitor
                .expect_list(&grpc_calls::subscribe(&own), &mut ListCheck::new(&own, &[instance]))
                .await?;
            visitor.call(&grpc_calls::subscribe(&name(number % SERVICES))).await?;
            visitor.call(&grpc_calls::listen(&own, "")).await?;
            visitors.push_back((visitor, instance));
            if let Some((mut visitor, instance)) = visitors.pop_front_if(|_| number >= VISITORS) {
                visitor.ensure_unbroken()?;
                let service = self.leave(CONNECTED, instance);
                if number.is_multiple_of(2) {
                    visitor.call(&grpc_calls::deregister(&service, instance)).await?;
                }
            }
            Ok(())
        };
        self.load.repeat("a visit", VISITORS_A_SECOND, visit).await
    }

    /// One beat in 31 is replaced by a new instance. The old one deregisters, or just falls silent.
    async fn beat(&self) -> Result<()> {
        let mut clients = self.http_clients().await?;
        let mut hearts = VecDeque::new();
        let beat = async |step: usize| {
            let turn = step / 31 % clients.len();
            let (node, client) = (self.load.node(turn), &mut clients[turn]);
            if let Some(instance) = hearts.pop_front_if(|_| step >= HEARTS) {
                if !step.is_multiple_of(31) || !self.load.is_changing.get() {
                    hearts.push_back(instance);
                    let service = name(service_of(BEATING, instance));
                    return check::beat(
                        &client.call(&http_calls::beat(node, &service, instance)).await?,
                    );
                }
                let service = self.leave(BEATING, instance);
                if step.is_multiple_of(2) {
                    client.expect(&http_calls::deregister(node, &service, instance), "ok").await?;
                }
            }
            let instance = *hearts.push_back_mut(Instance::new(step));
            client
                .expect(&http_calls::register(node, &self.enter(BEATING, instance), instance), "ok")
                .await
        };
        self.load.repeat("a heartbeat", BEATS_A_SECOND, beat).await
    }

    /// Half of the addresses are registered at any time. All are ours, and accept the probes.
    async fn persist(&self) -> Result<()> {
        let first = random() as usize % (1 << 20);
        let instance = |step: usize| {
            Instance::new(first + step % PERSISTENT_ADDRESSES).living(Life::Persistent)
        };
        let ports = (0..PERSISTENT_ADDRESSES)
            .map(|step| TcpListener::bind((instance(step).ip(), Instance::PORT)));
        let ports = try_join_all(ports).await.context("opening the persistent instances' ports")?;
        let probes = ports.iter().map(async |port| -> Result<()> {
            loop {
                port.accept().await?;
            }
        });
        let mut clients = self.http_clients().await?;
        let replace = async |step: usize| {
            if !self.load.is_changing.get() {
                return Ok(());
            }
            let turn = step % clients.len();
            let (node, client) = (self.load.node(turn), &mut clients[turn]);
            let new = instance(step).revised(step);
            client
                .expect(&http_calls::register(node, &self.enter(PERSISTENT, new), new), "ok")
                .await?;
            let Some(old) = step.checked_sub(PERSISTENT_ADDRESSES / 2) else { return Ok(()) };
            let old = instance(old).revised(old);
            client
                .expect(&http_calls::deregister(node, &self.leave(PERSISTENT, old), old), "ok")
                .await
        };
        tokio::try_join!(
            try_join_all(probes),
            self.load.repeat("a persistent instance", 1, replace)
        )
        .map(drop)
    }

    async fn http_clients(&self) -> Result<Vec<http::Connection>> {
        try_join_all(self.load.nodes.iter().copied().map(http::Connection::open)).await
    }
}
