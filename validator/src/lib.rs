//! The learned component validator: a small logistic regression decides which blobs of a segmentation to keep, and
//! is judged by nested leave-one-group-out cross-fitting against gates that were fixed beforehand.
//!
//! ```text
//! input → scene (components, features) → fit (folds, thresholds) → score (counts, gates) → stages → store, report
//! ```
//!
//! Every stage is a function of the input files alone, with the same bits on every processor and thread count, so
//! [`Stage::Validate`] proves stored results by computing them again. [`GroupedTable`] applies the same folds to data
//! that has no masks, and [`Scenes`] generates synthetic inputs.

mod config;
mod error;
mod fit;
mod forbidden;
mod input;
mod report;
mod scene;
mod score;
mod stages;
mod store;
mod synthetic;
mod table;
mod verdict;

pub use config::Config;
pub use error::{Error, Result};
pub use stages::{Stage, Summary};
pub use synthetic::Scenes;
pub use table::GroupedTable;
