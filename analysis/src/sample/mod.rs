//! From rows to one value a seed in each group: the step that every analysis starts with.
//!
//! A [`Scope`] picks rows ([`Selection`]), the parameters cut them into groups ([`Grouping`]), and a [`Metric`] is
//! gathered by group and reduced within each seed ([`Sample`]). Whatever is left out on the way is counted ([`RowCounts`]).

mod axes;
mod filter;
mod gather;
mod grouping;
mod held;
mod metric;
mod reduce;
mod row_counts;
mod scope;
pub(crate) mod survival;
mod symptoms;
mod totals;

pub(crate) use gather::{GroupSample, RowValue, Sample, SeedValue, Summaries};
pub(crate) use grouping::Grouping;
pub use held::Held;
pub(crate) use metric::{Metric, RowFlags};
pub use reduce::Reduce;
pub(crate) use row_counts::RowCounts;
pub use scope::Scope;
pub(crate) use scope::Selection;
