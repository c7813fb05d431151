//! Spreads ephemeral instances among the nodes, and carries them over a restart.
//!
//! Each run of a node numbers the changes to its own claims and sends them to its peers at once. A peer keeps a copy
//! of each run's claims and changes it only by applying those changes in order, so a copy is fully described by one
//! number. Once a second a node tells each peer the numbers that it holds. Whoever is behind asks for the missing
//! changes, or for the whole copy in chunks, which also removes what should be absent. Anyone can serve a copy, so
//! nodes agree on what a dead node last said, and on the claims of one that only some of them can reach.
//!
//! `replica` is that protocol, with no sockets, files or clock. `driver` supplies them.

mod copy;
mod driver;
mod message;
mod note;
mod repair;
mod replica;
mod scribe;
#[cfg(test)]
mod simulation;

pub(super) use driver::Distro;
