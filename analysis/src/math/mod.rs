//! The statistics themselves, on plain slices. NaN stands for a result that does not exist.

pub mod bootstrap;
pub mod describe;
pub mod interval;
pub mod paired;
pub mod regression;
