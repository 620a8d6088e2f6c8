//! The studies of wmsweep, its back ends and its command line.
//!
//! `wmsweep_core` runs any study, and `wmsweep_kernels` computes the numbers; this crate joins them. The modules below
//! are in layers, and none imports a later one.

// What computes.
pub mod backend;

mod options;

// What a grid can say, and what that means to the kernels.
pub mod params;

mod plants;
mod weights;

mod specs;

mod stages;

// The studies, and how the core sees them.
mod studies;

mod sweep;

pub mod catalog;

// The commands.
mod bench;
pub mod results;

pub mod cli;
