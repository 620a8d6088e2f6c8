//! Stored rows with today's columns: what a row lacks is derived from it where its study can, and otherwise null.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{AsArray, Float64Array, RecordBatch};
use arrow::datatypes::{Float64Type, Schema};
use rayon::prelude::*;

use super::layout::stored_fields;
use crate::plan::Sweep;
use crate::schema::{Derived, StoredRow};
use crate::store::{Gathered, RESULTS, ROW_GROUP, StoreIndex};

/// Rows gathered from the parts at once. It bounds the memory of a collection.
pub const WINDOW: usize = ROW_GROUP;

/// `cells` in stretches that have about [`WINDOW`] rows of `table` each.
pub fn windows<'a>(stored: &'a StoreIndex, table: &'a str, cells: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
    let mut filled = 0;
    cells.split_inclusive(move |&cell| {
        let rows = if table == RESULTS { 1 } else { stored.rows_of(table, cell) };
        filled = if filled < WINDOW { filled } else { 0 } + rows;
        filled >= WINDOW
    })
}

/// The rows of `cells` in `table`. Only the values that could not be derived count as lacking.
pub fn filled_rows(sweep: &Sweep, stored: &StoreIndex, table: &str, cells: &[u32]) -> Result<Gathered> {
    let grid = &sweep.experiment.grid;
    let fields = stored_fields(&sweep.experiment, table);
    let mut rows = stored.gather(table, &fields, cells)?;
    for (field, places) in fields.iter().zip(&mut rows.lacking).filter(|(_, places)| !places.is_empty()) {
        let has_column: Vec<_> =
            (0..grid.schema().variants.len()).map(|it| grid.study.has_column(it, table, field.name())).collect();
        if has_column.contains(&false) {
            places.retain(|&place| has_column[grid.cell(sweep.cells.points[cells[place] as usize]).variant()]);
        }
    }
    if table != RESULTS {
        return Ok(rows);
    }
    let schema = Arc::new(Schema::new(fields));
    for derivation in grid.study.derivations() {
        let index = schema.index_of(derivation.column)?;
        if rows.lacking[index].is_empty() {
            continue;
        }
        let outcomes = &RecordBatch::try_new(Arc::clone(&schema), rows.columns.clone())?;
        let derive = |&row: &usize| {
            let cell = grid.cell(sweep.cells.points[cells[row] as usize]);
            (row, (derivation.value)(&cell, &StoredRow { outcomes, row }))
        };
        let mut values: Vec<_> = rows.columns[index].as_primitive::<Float64Type>().iter().collect();
        for (row, derived) in std::mem::take(&mut rows.lacking[index]).par_iter().map(derive).collect::<Vec<_>>() {
            match derived {
                Derived::Known(value) => values[row] = value.filter(|value| value.is_finite()),
                Derived::Unknown => rows.lacking[index].push(row),
            }
        }
        rows.columns[index] = Arc::new(Float64Array::from(values));
    }
    Ok(rows)
}

/// The stored cells that lack a value which only computing them again can give, in the order of work.
pub fn cells_lacking_columns(sweep: &Sweep, stored: &StoreIndex) -> Result<Vec<u32>> {
    let mut is_lacking = vec![false; sweep.cells.ids.len()];
    for table in std::iter::once(RESULTS).chain(sweep.experiment.cell_tables()) {
        let fields = stored_fields(&sweep.experiment, table);
        let older: Vec<u32> =
            (0..is_lacking.len() as u32).filter(|&cell| stored.predates(table, &fields, cell)).collect();
        for window in windows(stored, table, &older) {
            for place in filled_rows(sweep, stored, table, window)?.lacking.into_iter().flatten() {
                is_lacking[window[place] as usize] = true;
            }
        }
    }
    Ok(sweep.work.order.iter().copied().filter(|&cell| is_lacking[cell as usize]).collect())
}
