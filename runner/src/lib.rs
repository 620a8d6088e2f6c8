//! The sweep runner.

pub mod cli;
pub mod error;
