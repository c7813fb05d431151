//! Tests through the real binary. They share one test binary, since linking is what takes the time.

mod support;

mod access;
mod backup;
mod cluster;
mod commands;
mod config;
mod config_http;
mod connection;
mod dns;
mod durability;
mod faults;
mod furnished;
mod instances;
mod limits;
mod logs;
mod metrics;
mod migrate;
mod naming;
mod naming_http;
mod serving;
mod watches;
mod webhooks;
