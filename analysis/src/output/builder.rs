//! Turns an analysis's rows into an Arrow table, a column at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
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

/// Collects columns, each read off `rows` by a closure.
pub struct Builder<'a, R> {
    rows: &'a [R],
    columns: Vec<(String, ArrayRef, Shown)>,
}

impl<'a, R: Sync> Builder<'a, R> {
    /// A table with no columns yet.
    pub fn new(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn push(&mut self, name: &str, array: ArrayRef, shown: Shown) -> &mut Self {
        // A parameter that is called `n` or `p` yields its name to the field, which scripts rely on.
        if let Some((clash, ..)) = self.columns.iter_mut().find(|(other, ..)| other == name) {
            *clash = format!("by_{name}");
        }
        self.columns.push((name.to_owned(), array, shown));
        self
    }

    /// The parameters that name each row's group, as they are in the source table's row `source_row`.
    pub(crate) fn keys(&mut self, keys: &[Key], source_row: impl Fn(&R) -> u32 + Sync) -> Result<&mut Self> {
        let source_rows: Vec<u32> = self.rows.par_iter().map(&source_row).collect();
        for key in keys {
            let codes = source_rows.par_iter().map(|&row| key.codes[row as usize]).collect::<Vec<u32>>();
            self.columns.push((key.name.clone(), key.array(codes.into())?, Shown::Exactly));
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
        Ok(self.push(name, factor.array(self.rows.iter().map(code).collect())?, Shown::Exactly))
    }

    /// Numbers; those that are not finite become null.
    pub fn float(&mut self, name: &str, value: impl Fn(&R) -> f64 + Sync) -> &mut Self {
        let values: Vec<f64> = self.rows.par_iter().map(&value).collect();
        let finite = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| values[row].is_finite()));
        self.push(name, Arc::new(Float64Array::new(values.into(), Some(finite))), Shown::Rounded)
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
        self.push(name, Arc::new(Int64Array::from(values)), Shown::Rounded)
    }

    /// True or false.
    pub fn flag(&mut self, name: &str, value: impl Fn(&R) -> bool) -> &mut Self {
        let values = BooleanBuffer::collect_bool(self.rows.len(), |row| value(&self.rows[row]));
        self.push(name, Arc::new(BooleanArray::new(values, None)), Shown::Rounded)
    }

    /// Text, or null.
    pub fn text(&mut self, name: &str, value: impl Fn(&R) -> Option<String>) -> &mut Self {
        self.push(name, Arc::new(self.rows.iter().map(value).collect::<StringArray>()), Shown::Rounded)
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
            last.2 = shown;
        }
        self
    }

    /// The table.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        let field = |(name, array, shown): (String, ArrayRef, Shown)| {
            let mark = std::collections::HashMap::from([(Shown::KEY.to_owned(), format!("{shown:?}"))]);
            (Field::new(name, array.data_type().clone(), true).with_metadata(mark), array)
        };
        let (fields, arrays): (Vec<Field>, Vec<ArrayRef>) = self.columns.drain(..).map(field).unzip();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
    }
}
