//! Tests through the real binary. They share one test binary, since linking is what takes the time.

mod support;

mod config;
mod connection;
mod durability;
mod limits;
mod naming;
mod serving;
