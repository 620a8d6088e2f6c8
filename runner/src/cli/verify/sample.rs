//! Computing stored cells again, and holding every value of theirs against the stored one.

use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, AsArray, RecordBatch};
use tracing::warn;

use super::agreement::{Compared, Strictness, first_difference};
use crate::backend::Backend;
use wmsweep_core::collect::stored_fields;
use wmsweep_core::execute::Call;
use wmsweep_core::machine::NodeShare;
use wmsweep_core::plan::Sweep;
use wmsweep_core::store::{RESULTS, Store, StoreIndex};
use wmsweep_core::study::TaskContext;

/// What came of a sample.
#[derive(Default)]
pub struct Findings {
    /// How many cells were compared.
    pub cells: usize,
    /// How many values they have.
    pub values: usize,
    /// The identities of those whose stored outcome is not what they give now.
    pub differing: Vec<String>,
}

/// Recomputes the `sample`, which is in the order of work.
pub fn recompute(sweep: &Sweep, store: &Store, stored: &StoreIndex, sample: &[u32]) -> Result<Findings> {
    let mut findings = Findings::default();
    if sample.is_empty() {
        return Ok(findings);
    }
    let experiment = &sweep.experiment;
    let backend = Backend::of(&experiment.numerics).context("--sample 0 checks the files alone")?;
    let strictness = if backend.is_reproducible() { Strictness::Bits } else { Strictness::Rounding };
    let evaluator = experiment.open(backend.device(), NodeShare::alone())?;
    let context =
        TaskContext { store, tables: &experiment.grid.tables, stop: &AtomicBool::new(false), progress: &|_| {} };
    let point = |cell: u32| sweep.cells.points[cell as usize];
    let admitted = sweep.admitted(stored, sample)?;
    let mut call = Call::default();
    let mut first = 0;
    for (end, &cell) in (1..).zip(sample) {
        call.push(experiment, point(cell), &admitted);
        if !sample.get(end).is_some_and(|&next| call.has_room_for(experiment, point(next), evaluator.batch_limits())) {
            let fresh = std::mem::take(&mut call).compute(&*evaluator, &context)?;
            findings.add(sweep, stored, &sample[first..end], &fresh, strictness)?;
            first = end;
        }
    }
    Ok(findings)
}

impl Findings {
    fn add(
        &mut self,
        sweep: &Sweep,
        stored: &StoreIndex,
        cells: &[u32],
        fresh: &RecordBatch,
        strictness: Strictness,
    ) -> Result<()> {
        let mut columns: Vec<Vec<Compared>> = cells.iter().map(|_| Vec::new()).collect();
        for table in std::iter::once(RESULTS).chain(sweep.experiment.cell_tables()) {
            let fields = stored_fields(&sweep.experiment, table);
            let rows = stored.gather(table, &fields, cells)?;
            let mut offset = 0;
            for (place, &length) in rows.lengths.iter().enumerate() {
                let held = fields.iter().zip(&rows.columns).zip(&rows.lacking);
                for ((field, column), _) in held.filter(|(_, lacking)| lacking.binary_search(&place).is_err()) {
                    columns[place].push(Compared {
                        table: Some(table).filter(|&table| table != RESULTS),
                        name: field.name().clone(),
                        stored: column.slice(offset, length),
                        fresh: fresh_values(fresh, table, field.name(), place)?,
                    });
                }
                offset += length;
            }
        }
        for (&cell, columns) in cells.iter().zip(&columns) {
            let id = sweep.cells.ids[cell as usize];
            self.cells += 1;
            self.values += columns.iter().map(|column| column.stored.len()).sum::<usize>();
            if let Some(column) = first_difference(columns, strictness) {
                let table = column.table.map_or(String::new(), |table| format!(" of `{table}`"));
                let settings = sweep.experiment.grid.describe(sweep.cells.points[cell as usize]);
                warn!("cell {id} ({settings}) differs in `{}`{table}", column.name);
                self.differing.push(id.to_string());
            }
        }
        Ok(())
    }
}

/// The values of one cell in a column of `table`, from the rows of a part.
fn fresh_values(part: &RecordBatch, table: &str, column: &str, row: usize) -> Result<ArrayRef> {
    let values = match table {
        RESULTS => part.column_by_name(column).map(|values| values.slice(row, 1)),
        _ => part[table].as_list::<i32>().value(row).as_struct().column_by_name(column).cloned(),
    };
    values.with_context(|| format!("a bug in wmsweep: `{column}` of `{table}` is declared, and not computed"))
}
