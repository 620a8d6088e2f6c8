//! End-to-end tests, through the binary.

mod allocation;
mod analysis;
mod cluster;
mod common;
mod errors;
mod expansion;
mod faults;
mod grids;
mod numerics;
mod store;
mod studies;
mod torch;
mod validator;
