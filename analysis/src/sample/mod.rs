//! From rows to one value a seed in each group: the step that every analysis starts with.
//!
//! A [`Scope`] picks rows ([`Selection`]), the parameters cut them into groups ([`Grouping`]), and a [`Metric`] is
//! gathered by group and reduced within each seed ([`Sample`]). Whatever is left out on the way is counted ([`Tally`]).

mod axes;
mod filter;
mod gather;
mod grouping;
mod held;
mod metric;
mod reduce;
mod scope;
pub(crate) mod survival;
mod symptoms;
mod tally;
mod totals;

pub(crate) use gather::{Cell, Entry, Sample, SeedValue, Summaries};
pub(crate) use grouping::Grouping;
pub use held::Held;
pub(crate) use metric::{Metric, State};
pub use reduce::Reduce;
pub use scope::Scope;
pub(crate) use scope::Selection;
pub(crate) use tally::Tally;
