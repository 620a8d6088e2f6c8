//! The sweep runner: from a grid file to a table of results, on one machine or many.
//!
//! ```text
//! grid → cells → plan (models, then the shards that use them) → launcher → engine → parts → results.parquet
//! ```
//!
//! It knows nothing of how a number is computed; that is `wmsweep_kernels`.

mod agents;
pub mod backend;
pub mod bench;
pub mod cli;
mod collect;
pub mod error;
pub mod execute;
pub mod grid;
pub mod identity;
pub mod launch;
mod logging;
pub mod machine;
pub mod options;
pub mod params;
pub mod plan;
pub mod results;
mod signals;
pub mod store;
pub mod studies;
mod words;

/// The program's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
