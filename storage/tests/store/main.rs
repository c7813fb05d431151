//! The store through its public interface. Seeded tests print their seed; `NACRE_TEST_SEED` runs
//! that one alone.

mod damage;
mod folder;
mod mending;
mod model;
mod power_cut;
mod rewind;
mod sim_disk;
mod space;
mod support;
