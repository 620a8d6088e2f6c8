//! The sweep runner: from a grid file to a table of results, on one machine or many.
//!
//! ```text
//! grid → cells → plan (models, then the shards that use them) → launcher → executor → parts → results.parquet
//! ```
//!
//! It knows a study only through [`schema::Schema`] and [`study::Study`], and finds one through [`catalog::Catalog`].
//! The modules below are in layers, and none imports a later one.

// What all others use.
pub mod document;
pub mod error;
pub mod id;
pub mod logging;
pub mod machine;
pub mod signals;
pub mod words;

// What a study declares, and the names of work that follow from it.
pub mod schema;

pub mod identity;
pub mod placement;

// The output folder.
pub mod store;

// What a study does, and how the one that a grid names is found.
pub mod cost;
pub mod source;

pub mod study;

pub mod catalog;

// From a grid to its results.
pub mod grid;

pub mod experiment;

pub mod execute;

pub mod plan;

pub mod collect;

pub mod launch;

/// The program's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
