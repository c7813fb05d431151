//! The workloads and their targets.

pub mod closed_loop;
mod footprint;
pub mod grpc;
pub mod http;
mod push;

use std::time::Duration;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use crate::client::Address;
use crate::client::data::KIB;
use crate::client::grpc::{Connection, Module};
use crate::server::machine::Usage;
use crate::wait::in_batches;
use Figure::*;
use Target::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    CpuPerOperation,
    Rate,
    MedianLatency,
    P99Latency,
    LatencySamples,
    Memory,
    CpuAtRest,
    Threads,
    StartTime,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times better than the peer.
    Times(f64),
    /// Below this value, in the figure's unit.
    Under(f64),
}

/// What one run of one row measured.
pub type Sample = Vec<(Figure, f64)>;

/// The server under load, and how long to measure it.
pub struct Run {
    pub nodes: Vec<Address>,
    /// Empty if they are not known.
    pub processes: Vec<u32>,
    /// Known if the server was started for this run.
    pub start_time: Option<Duration>,
    pub duration: Duration,
    /// How many times the usual number of connections to load it with.
    pub crowd: usize,
    /// Keeps runs apart on a server that outlives them.
    pub id: u32,
}

impl Run {
    /// A service name or data id of this run's own.
    pub fn name(&self, number: usize) -> String {
        format!("bench-{:08x}-{number}", self.id)
    }

    /// The nodes in turn.
    pub fn node(&self, number: usize) -> Address {
        self.nodes[number % self.nodes.len()]
    }

    fn usage(&self) -> Result<Option<Usage>> {
        (!self.processes.is_empty()).then(|| Usage::of(&self.processes)).transpose()
    }

    pub async fn connect(&self, count: usize, module: Module) -> Result<Vec<Connection>> {
        in_batches(
            "connecting",
            (0..count).map(|number| Connection::open(self.node(number), module)),
        )
        .await
    }
}

/// What a row needs to be given.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    AnyServer,
    FreshServer,
    FreshCluster,
}

pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub needs: Needs,
    pub targets: &'static [(Figure, Target)],
    pub measure: fn(&Run) -> LocalBoxFuture<'_, Result<Sample>>,
}

pub const ROWS: &[Row] = &[
    Row {
        name: "grpc-register",
        title: "gRPC register or deregister, 10,000 services",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(2.0))],
        measure: |run| Box::pin(grpc::register(run)),
    },
    Row {
        name: "grpc-query-10",
        title: "gRPC query, 10 instances",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(2.0))],
        measure: |run| Box::pin(grpc::query(run, 10, 64)),
    },
    Row {
        name: "grpc-query-1000",
        title: "gRPC query, 1,000 instances (16 in flight)",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(5.0))],
        measure: |run| Box::pin(grpc::query(run, 1000, 16)),
    },
    Row {
        name: "grpc-get-1k",
        title: "gRPC config get, 1 KiB",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(2.0))],
        measure: |run| Box::pin(grpc::get(run, KIB, 64)),
    },
    Row {
        name: "grpc-get-100k",
        title: "gRPC config get, 100 KiB (16 in flight)",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(3.0))],
        measure: |run| Box::pin(grpc::get(run, 100 * KIB, 16)),
    },
    Row {
        name: "grpc-publish",
        title: "gRPC publish, 1 KiB, 1,000 keys",
        needs: Needs::AnyServer,
        targets: &[(Rate, Times(2.5))],
        measure: |run| Box::pin(grpc::publish(run, 64)),
    },
    Row {
        name: "grpc-publish-serial",
        title: "gRPC publish, one in flight",
        needs: Needs::AnyServer,
        targets: &[(Rate, Times(1.0))],
        measure: |run| Box::pin(grpc::publish(run, 1)),
    },
    Row {
        name: "http-register",
        title: "HTTP register, 10,000 services",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(3.0))],
        measure: |run| Box::pin(http::register(run)),
    },
    Row {
        name: "http-beat",
        title: "HTTP beat, 10,000 instances",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(3.0))],
        measure: |run| Box::pin(http::beat(run)),
    },
    Row {
        name: "http-list",
        title: "HTTP list, 10 instances",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(3.0))],
        measure: |run| Box::pin(http::list(run)),
    },
    Row {
        name: "http-get",
        title: "HTTP config get, 1 KiB",
        needs: Needs::AnyServer,
        targets: &[(CpuPerOperation, Times(2.0))],
        measure: |run| Box::pin(http::get(run)),
    },
    Row {
        name: "http-publish",
        title: "HTTP publish, 1 KiB, 1,000 keys",
        needs: Needs::AnyServer,
        targets: &[(Rate, Times(2.0))],
        measure: |run| Box::pin(http::publish(run)),
    },
    Row {
        name: "push-1",
        title: "Register until its one subscriber has it",
        needs: Needs::AnyServer,
        targets: &[(MedianLatency, Times(400.0))],
        measure: |run| Box::pin(push::naming(run, 1)),
    },
    Row {
        name: "push-1000",
        title: "Register until the last of 1,000 subscribers has it",
        needs: Needs::AnyServer,
        targets: &[(MedianLatency, Times(30.0))],
        measure: |run| Box::pin(push::naming(run, 1000)),
    },
    Row {
        name: "notify-1000",
        title: "Publish until the last of 1,000 listeners is told",
        needs: Needs::AnyServer,
        targets: &[(MedianLatency, Times(2.0))],
        measure: |run| Box::pin(push::config(run, 1000)),
    },
    Row {
        name: "connections",
        title: "5,000 connections holding 100,000 instances",
        needs: Needs::AnyServer,
        targets: &[(Memory, Times(2.5)), (CpuAtRest, Times(2.0))],
        measure: |run| Box::pin(footprint::connections(run)),
    },
    Row {
        name: "long-polls",
        title: "10,000 waiting long polls",
        needs: Needs::AnyServer,
        targets: &[(Threads, Under(100.0)), (CpuAtRest, Under(1.0))],
        measure: |run| Box::pin(footprint::long_polls(run)),
    },
    Row {
        name: "idle",
        title: "Idle",
        needs: Needs::FreshServer,
        targets: &[(Memory, Times(1.0))],
        measure: |run| Box::pin(footprint::idle(run)),
    },
    Row {
        name: "start",
        title: "Start on an empty folder until the first write",
        needs: Needs::FreshServer,
        targets: &[(StartTime, Under(50.0))],
        measure: |run| Box::pin(footprint::start(run)),
    },
    Row {
        name: "cluster-publish",
        title: "Three nodes on one core: publish",
        needs: Needs::FreshCluster,
        targets: &[(Rate, Times(2.0))],
        measure: |run| Box::pin(grpc::publish(run, 64)),
    },
    Row {
        name: "cluster-push",
        title: "Three nodes: register on one, subscriber on another",
        needs: Needs::FreshCluster,
        targets: &[(MedianLatency, Times(200.0)), (P99Latency, Under(10.0))],
        measure: |run| Box::pin(push::naming(run, 1)),
    },
];
