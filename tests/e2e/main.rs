//! End-to-end tests, through the binary.

mod allocation;
mod analysis;
mod cluster;
mod common;
mod errors;
mod expansion;
mod faults;
mod folders;
mod format_1;
mod grids;
mod init;
mod numerics;
mod plants;
mod precision;
mod replication;
mod signals;
mod store;
mod studies;
mod torch;
mod validator;
