//! End-to-end tests, through the binary.

mod cluster;
mod analysis;
mod common;
mod errors;
mod expansion;
mod faults;
mod grids;
mod numerics;
mod store;
mod torch;
