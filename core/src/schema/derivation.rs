//! Filling in a column for the rows that were stored before it existed.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Float64Type;

use super::cell::Cell;

/// How a column of real numbers follows from a stored row that lacks it.
#[derive(Clone, Copy)]
pub struct Derivation {
    /// The column's name.
    pub column: &'static str,
    /// Its value for a cell with this row. It must have the bits that computing the cell would give.
    pub value: fn(&Cell, &StoredRow) -> Derived,
}

/// What a stored row says of a column that it lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derived {
    /// Computing the cell would give this value, or null.
    Known(Option<f64>),
    /// Only computing the cell again can tell.
    Unknown,
}

/// One row of stored outcomes.
pub struct StoredRow<'a> {
    /// The study's outcome, with nulls in the columns that were not stored.
    pub outcomes: &'a RecordBatch,
    /// The row's index.
    pub row: usize,
}

impl StoredRow<'_> {
    /// The value in a column of real numbers, unless it is null.
    ///
    /// # Panics
    ///
    /// If the study has no such column.
    pub fn real(&self, column: &str) -> Option<f64> {
        let values = self.outcomes[column].as_primitive::<Float64Type>();
        values.is_valid(self.row).then(|| values.value(self.row))
    }
}
