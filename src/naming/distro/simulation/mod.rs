//! The protocol under simulation: named cases, and random faults drawn from a seed.

mod cases;
mod random;
mod world;
