//! Turns an analysis's rows into an Arrow table, a column at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{Field, Schema};
use rayon::prelude::*;

use crate::Result;
use crate::table::{Factor, Key};

/// When a column appears in a table for people. CSV and JSON always have every column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shown {
    Rounded,
    Exactly,
    IfAny,
    Never,
}

impl Shown {
    const KEY: &str = "wmsweep.shown";

    pub(super) fn of(field: &Field) -> Self {
        let marked = |shown: &Self| field.metadata().get(Self::KEY).is_some_and(|mark| *mark == format!("{shown:?}"));
        [Self::Exactly, Self::IfAny, Self::Never].into_iter().find(marked).unwrap_or(Self::Rounded)
    }
}

const ZERO_LABEL: &str = "wmsweep.zero_label";

/// The word that people see for 0 in a column.
pub(super) fn zero_label(field: &Field) -> Option<&str> {
    field.metadata().get(ZERO_LABEL).map(String::as_str)
}

struct PendingColumn {
    name: String,
    array: ArrayRef,
    shown: Shown,
    zero_label: Option<String>,
}

impl PendingColumn {
    fn of_levels(name: &str, factor: &Factor, codes: UInt32Array) -> Result<Self> {
        let zero_label = factor.zero_label.clone();
        Ok(Self { name: name.to_owned(), array: factor.array(codes)?, shown: Shown::Exactly, zero_label })
    }
}

/// Collects columns, each read off `rows` by a closure.
pub struct Builder<'a, R> {
    rows: &'a [R],
    columns: Vec<PendingColumn>,
}

impl<'a, R: Sync> Builder<'a, R> {
    /// A table with no columns yet.
    pub fn new(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn push(&mut self, name: &str, array: ArrayRef) -> &mut Self {
        self.push_column(PendingColumn { name: name.to_owned(), array, shown: Shown::Rounded, zero_label: None })
    }

    fn push_column(&mut self, column: PendingColumn) -> &mut Self {
        // A parameter that is called `n` or `p` yields its name to the field, which scripts rely on.
        if let Some(clash) = self.columns.iter_mut().find(|other| other.name == column.name) {
            clash.name.insert_str(0, "by_");
        }
        self.columns.push(column);
        self
    }

    /// The parameters that name each row's group, as they are in the source table's row `source_row`.
    pub(crate) fn keys(&mut self, keys: &[Key], source_row: impl Fn(&R) -> u32 + Sync) -> Result<&mut Self> {
        let source_rows: Vec<u32> = self.rows.par_iter().map(&source_row).collect();
        for key in keys {
            let codes = source_rows.par_iter().map(|&row| key.codes[row as usize]).collect::<Vec<u32>>();
            self.columns.push(PendingColumn::of_levels(&key.name, key, codes.into())?);
        }
        Ok(self)
    }

    /// Values of `factor`, by their codes.
    pub(crate) fn levels(
        &mut self,
        name: &str,
        factor: &Factor,
        code: impl Fn(&R) -> Option<u32>,
    ) -> Result<&mut Self> {
        Ok(self.push_column(PendingColumn::of_levels(name, factor, self.rows.iter().map(code).collect())?))
    }

    /// Numbers; those that are not finite become null.
    pub fn float(&mut self, name: &str, value: impl Fn(&R) -> f64 + Sync) -> &mut Self {
        let values: Vec<f64> = self.rows.par_iter().map(&value).collect();
        let finite = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| values[row].is_finite()));
        self.push(name, Arc::new(Float64Array::new(values.into(), Some(finite))))
    }

    /// The two ends of an interval, as `{prefix}ci_low` and `{prefix}ci_high`.
    pub fn interval(&mut self, prefix: &str, ends: impl Fn(&R) -> [f64; 2] + Sync) -> &mut Self {
        self.float(&format!("{prefix}ci_low"), |row| ends(row)[0])
            .float(&format!("{prefix}ci_high"), |row| ends(row)[1])
    }

    /// For scripts and gates: the least and the most that censoring lets `field` be, null where it sets no limit.
    pub(crate) fn range(&mut self, field: &str, ends: impl Fn(&R) -> [f64; 2] + Sync) -> &mut Self {
        self.float(&format!("{field}_least"), |row| ends(row)[0]).for_scripts();
        self.float(&format!("{field}_most"), |row| ends(row)[1]).for_scripts()
    }

    /// Whole numbers.
    pub fn count(&mut self, name: &str, value: impl Fn(&R) -> usize + Sync) -> &mut Self {
        let values: Vec<i64> = self.rows.par_iter().map(|row| value(row) as i64).collect();
        self.push(name, Arc::new(Int64Array::from(values)))
    }

    /// True or false.
    pub fn flag(&mut self, name: &str, value: impl Fn(&R) -> bool) -> &mut Self {
        let values = BooleanBuffer::collect_bool(self.rows.len(), |row| value(&self.rows[row]));
        self.push(name, Arc::new(BooleanArray::new(values, None)))
    }

    /// Text, or null.
    pub fn text(&mut self, name: &str, value: impl Fn(&R) -> Option<String>) -> &mut Self {
        self.push(name, Arc::new(self.rows.iter().map(value).collect::<StringArray>()))
    }

    /// People see the last column only if it holds something other than null, 0 and false.
    pub fn if_any(&mut self) -> &mut Self {
        self.show_last(Shown::IfAny)
    }

    /// People don't see the last column, which the notes or other columns make redundant.
    pub fn for_scripts(&mut self) -> &mut Self {
        self.show_last(Shown::Never)
    }

    fn show_last(&mut self, shown: Shown) -> &mut Self {
        if let Some(last) = self.columns.last_mut() {
            last.shown = shown;
        }
        self
    }

    /// The table.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        let field = |PendingColumn { name, array, shown, zero_label }| {
            let mut mark = std::collections::HashMap::from([(Shown::KEY.to_owned(), format!("{shown:?}"))]);
            mark.extend(zero_label.map(|word| (ZERO_LABEL.to_owned(), word)));
            (Field::new(name, array.data_type().clone(), true).with_metadata(mark), array)
        };
        let (fields, arrays): (Vec<Field>, Vec<ArrayRef>) = self.columns.drain(..).map(field).unzip();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
    }
}
