//! Seed statistics, fits, paired tests, verdicts and figures over a table of sweep results.
//!
//! The seed is the unit of replication throughout. A [`Table`] is any Parquet or CSV file, or Arrow batch, with a seed
//! column. An [`Analysis`] turns it into an [`Output`](output::Output): an Arrow table with one row a group, and notes
//! on every row that was left out or combined. What a table's columns mean is in its [`conventions`].
//!
//! Each module uses only those before it: `wording`, `error`, `math`, `files`, `conventions`, `table`, `expr`, `output`,
//! `plot`, `sample`, `join`, `per_seed`, `analyses`, `recipe` and `report`.
//!
//! ```
//! use std::sync::Arc;
//! use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
//! use arrow::datatypes::Float64Type;
//! use wmsweep_analysis::{About, Analysis, Compare, Table};
//!
//! let batch = RecordBatch::try_from_iter([
//!     ("seed", Arc::new(Int64Array::from_iter_values((0..10).map(|row| row / 2))) as ArrayRef),
//!     ("period", Arc::new(Int64Array::from([2, 8].repeat(5)))),
//!     ("error", Arc::new(Float64Array::from(vec![1.0, 3.1, 1.2, 2.9, 0.8, 3.3, 1.1, 2.5, 0.9, 2.7]))),
//! ])?;
//! let table = Table::from_batch(&batch, About::default())?;
//! let output = Compare { metric: "error".into(), between: "period=2,8".into(), ..Compare::default() }.run(&table)?;
//!
//! assert_eq!(output.table["p"].as_primitive::<Float64Type>().value(0), 0.0625);
//! assert!(output.notes.iter().any(|note| note.contains("more seeds are needed")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analyses;
pub mod conventions;
mod error;
mod expr;
mod files;
mod join;
mod math;
pub mod output;
mod per_seed;
mod plot;
mod recipe;
mod report;
mod sample;
mod table;
pub mod wording;

pub use analyses::Analysis;
pub use analyses::best::Best;
pub use analyses::compare::Compare;
pub use analyses::correlate::Correlate;
pub use analyses::fit::Fit;
pub use analyses::stats::Stats;
pub use error::{Error, Result};
pub use files::write_whole;
pub use math::describe::{median, quantile};
pub use math::paired::Alternative;
pub use per_seed::PerSeed;
pub use plot::{EpisodeLayout, EpisodeMap, episode_figure, folds, save_figure};
pub use recipe::{CellChange, Figure, Gate, Limit, ParameterChange, PostHoc, Recipe, Results, Step, Verdict, Verdicts};
pub use report::{OldFigures, Report, ReportOptions};
pub use sample::{Reduce, Scope};
pub use table::{About, Labels, Table, parquet_bytes};
