//! Arithmetic whose bits are the same on every machine: vectors, elementary functions, random draws and statistics.

pub(crate) mod activation;
pub(crate) mod elementary;
pub(crate) mod lane;
pub(crate) mod random;
pub(crate) mod simd;
pub(crate) mod stats;
