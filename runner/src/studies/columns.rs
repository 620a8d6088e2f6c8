//! Declaring a result column once: its name, unit and meaning, and how to read it from an outcome.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use wmsweep_core::schema::{Columns, Heading};
use wmsweep_core::study;
use wmsweep_kernels::Status;

use self::Read::Text;

/// How a column is read from a `T`.
pub enum Read<T> {
    Real(fn(&T) -> Option<f64>),
    Count(fn(&T) -> Option<u64>),
    Flag(fn(&T) -> Option<bool>),
    Text(fn(&T) -> Option<&str>),
}

/// A column's name, unit, reader and meaning.
pub struct Column<T>(pub &'static str, pub &'static str, pub Read<T>, pub &'static str);

/// The headings of `columns`.
pub fn headings<T>(columns: &[Column<T>]) -> Vec<Heading> {
    let heading = |column @ &Column(name, unit, _, help): &Column<T>| Heading {
        name,
        unit,
        help,
        data_type: array(column, std::iter::empty()).data_type().clone(),
    };
    columns.iter().map(heading).collect()
}

fn array<'a, T: 'a>(Column(_, _, read, _): &Column<T>, rows: impl Iterator<Item = &'a T>) -> ArrayRef {
    match read {
        // A metric that doesn't exist is null, never NaN.
        Read::Real(read) => Arc::new(rows.map(|row| read(row).filter(|x| x.is_finite())).collect::<Float64Array>()),
        Read::Count(read) => Arc::new(rows.map(|row| read(row).map(|count| count as i64)).collect::<Int64Array>()),
        Read::Flag(read) => Arc::new(rows.map(read).collect::<BooleanArray>()),
        Read::Text(read) => Arc::new(rows.map(read).collect::<StringArray>()),
    }
}

/// Each column's name and values.
pub fn arrays<'a, T: 'a>(columns: &[Column<T>], rows: impl Iterator<Item = &'a T> + Clone) -> Columns {
    columns.iter().map(|column| (column.0, array(column, rows.clone()))).collect()
}

/// A further table as one column, with a list of its rows for each cell.
pub fn nested<'a, T: 'a>(columns: &[Column<T>], cells: impl Iterator<Item = &'a [T]> + Clone) -> ArrayRef {
    lists(arrays(columns, cells.clone().flatten()), cells.map(<[T]>::len))
}

/// The same from the table's columns, and how many of its rows each cell has.
pub fn lists(table: Columns, lengths: impl Iterator<Item = usize>) -> ArrayRef {
    let fields = table.iter().map(|(name, array)| Field::new(*name, array.data_type().clone(), true)).collect();
    let rows: ArrayRef = Arc::new(StructArray::new(fields, table.into_iter().map(|(_, array)| array).collect(), None));
    let item = Arc::new(Field::new_list_field(rows.data_type().clone(), false));
    Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(lengths), rows, None))
}

/// One component of observations or actions, null where there is none or it is not finite.
pub fn component(values: impl Iterator<Item = Option<f32>>) -> ArrayRef {
    Arc::new(values.map(|value| value.filter(|x| x.is_finite()).map(f64::from)).collect::<Float64Array>())
}

/// The first columns of every outcome.
pub const STATUS: &[Column<Status>] = &[
    Column(study::STATUS, "", Text(|s| Some(status(s).0)), "`ok`, `infeasible`, `diverged` or `no_survivors`."),
    Column("reason", "", Text(|s| status(s).1), "Why the status is not `ok`."),
];

/// What the `obs_var` column holds.
pub const OBS_VAR: &str = "Pooled variance of the held-out observations.";

/// A status as the `status` and `reason` columns show it.
pub fn status(status: &Status) -> (&'static str, Option<&str>) {
    match status {
        Status::Ok => ("ok", None),
        Status::Infeasible(reason) => (study::INFEASIBLE, Some(reason)),
        Status::Diverged(reason) => ("diverged", Some(reason)),
        Status::NoSurvivors(reason) => ("no_survivors", Some(reason)),
    }
}
