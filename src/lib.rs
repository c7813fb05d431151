//! Nacre: a service registry and config server for unmodified Nacos clients.
//!
//! `docs/architecture.md` is the tour. Imports point one way: `cli`, `server`, `api`, `admin`, `config` and `naming`,
//! `access`, `cluster`, `state`, `metrics`, `model`, `wire` and `crypto`.

pub mod access;
pub mod admin;
pub mod api;
pub mod cli;
pub mod cluster;
pub mod config;
mod crypto;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod metrics;
pub mod model;
pub mod naming;
pub mod server;
pub mod state;
pub mod wire;
