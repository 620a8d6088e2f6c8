//! Collection: from the stored parts to a run's tables, in grid order, a window of rows at a time.

mod filling;
mod layout;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use rayon::prelude::*;
use serde_json::json;
use tracing::info;

pub use filling::cells_lacking_columns;
use filling::{WINDOW, filled_rows, windows};
pub use layout::stored_fields;

use crate::experiment::Experiment;
use crate::grid::Row;
use crate::plan::{Pending, Sweep};
use crate::schema::{Cell, Kind, Param, Value};
use crate::store::files::Draft;
use crate::store::{Gathered, PARTIAL, RESULTS, Run, Store, StoreIndex, draft_table, file_name};
use crate::study::TRAINING;
use crate::words::counted;

/// Rows whose parameters one thread lays out at once.
const BATCH: usize = 1 << 12;

/// Writes all of a finished run's tables, and copies them to the top of the folder if it is the latest.
pub fn collect(sweep: &Sweep, store: &Store, run: &Run, stored: &StoreIndex) -> Result<()> {
    info!("collecting {}", counted(sweep.cells.rows.len(), "row"));
    let collector = Collector { sweep, store, run, stored, rows: &sweep.cells.rows };
    let mut hashes = BTreeMap::new();
    // The results come last, so that they vouch for the others.
    for table in run.frozen.tables().skip(1).chain([RESULTS]) {
        let draft = collector.draft(table, &run.table_path(table))?;
        hashes.insert(table.to_owned(), store.keep_table(run, table, draft)?);
    }
    store.clear_failures(run);
    run.record_collection(hashes, layout::id(&sweep.experiment, &run.frozen))?;
    if store.is_latest(run)? { store.update_copies() } else { Ok(()) }
}

/// Writes all of a finished run's tables into `folder`, and nothing to the store.
pub fn collect_elsewhere(sweep: &Sweep, store: &Store, run: &Run, stored: &StoreIndex, folder: &Path) -> Result<()> {
    let collector = Collector { sweep, store, run, stored, rows: &sweep.cells.rows };
    run.frozen.tables().try_for_each(|table| Ok(collector.draft(table, &folder.join(file_name(table)))?.replace()?))
}

/// Writes the rows that are stored so far as the partial table, and returns how many there are.
pub fn collect_partial(sweep: &Sweep, store: &Store, run: &Run, stored: &StoreIndex) -> Result<usize> {
    let rows: Vec<_> = sweep.cells.rows.iter().copied().filter(|row| stored.has_row(row.cell)).collect();
    let collector = Collector { sweep, store, run, stored, rows: &rows };
    store.keep_partial(collector.draft(RESULTS, &store.copy_path(PARTIAL))?)?;
    Ok(rows.len())
}

/// Whether the tables need nothing of the work that is `pending`.
pub fn is_collectable(sweep: &Sweep, pending: &Pending) -> bool {
    pending.cells.is_empty() && (pending.models.is_empty() || !sweep.experiment.wants_losses())
}

/// Whether a run's tables were collected with the columns and footers of this version.
pub fn has_current_layout(experiment: &Experiment, run: &Run) -> bool {
    run.has_layout(layout::id(experiment, &run.frozen))
}

/// Whether a run's tables are intact, and have the columns and footers of this version.
pub fn is_up_to_date(experiment: &Experiment, run: &Run) -> bool {
    has_current_layout(experiment, run) && run.is_collected()
}

/// The names of the columns of an experiment's results.
pub fn result_columns(experiment: &Experiment) -> Vec<String> {
    layout::column_names(experiment, RESULTS)
}

/// Takes one batch of a table's columns.
type Sink<'a> = &'a mut dyn FnMut(Vec<ArrayRef>) -> Result<()>;
/// For each stored column of a table, how many rows lack it.
type LackingRows = [usize];

struct Collector<'a> {
    sweep: &'a Sweep,
    store: &'a Store,
    run: &'a Run,
    stored: &'a StoreIndex,
    /// The rows that the results get.
    rows: &'a [Row],
}

impl Collector<'_> {
    /// `table`, on its way to `path`.
    fn draft(&self, table: &str, path: &Path) -> Result<Draft> {
        let experiment = &self.sweep.experiment;
        draft_table(path, &Arc::new(layout::schema(experiment, table)), |write| {
            let fields = stored_fields(experiment, table);
            let mut lacking = vec![0; fields.len()];
            match table {
                RESULTS => self.results(write, &mut lacking)?,
                TRAINING => self.training(write)?,
                _ => self.cell_table(table, write, &mut lacking)?,
            }
            let lacking = fields.iter().map(|field| field.name()).zip(lacking).filter(|&(_, rows)| rows > 0);
            let mut footer = layout::footer(experiment, &self.run.frozen, table);
            footer["version"] = json!(crate::VERSION);
            footer["planned_rows"] = json!((table == RESULTS).then_some(self.sweep.cells.rows.len()));
            footer["lacking"] = json!(lacking.collect::<BTreeMap<_, _>>());
            Ok(footer.to_string())
        })
    }

    /// The rows of `cells` in `table`. Those that lack a column are added to `lacking`.
    fn gather(&self, table: &str, cells: &[u32], lacking: &mut LackingRows) -> Result<Gathered> {
        let rows = filled_rows(self.sweep, self.stored, table, cells)?;
        for (total, places) in lacking.iter_mut().zip(&rows.lacking) {
            *total += places.iter().map(|&place| rows.lengths[place]).sum::<usize>();
        }
        Ok(rows)
    }

    fn results(&self, write: Sink, lacking: &mut LackingRows) -> Result<()> {
        for window in self.rows.chunks(WINDOW) {
            let cells: Vec<_> = window.iter().map(|row| row.cell).collect();
            let outcome = self.gather(RESULTS, &cells, lacking)?.columns;
            let batch = |(index, rows): (usize, &[Row])| {
                let outcome = outcome.iter().map(|column| column.slice(index * BATCH, rows.len()));
                self.inputs(rows).into_iter().chain(outcome).collect::<Vec<_>>()
            };
            let batches: Vec<_> = window.par_chunks(BATCH).enumerate().map(batch).collect();
            batches.into_iter().try_for_each(&mut *write)?;
        }
        Ok(())
    }

    /// The columns that the grid alone decides: those of the schema before the outcome.
    fn inputs(&self, rows: &[Row]) -> Vec<ArrayRef> {
        let experiment = &self.sweep.experiment;
        let grid = &self.sweep.experiment.grid;
        let cells: Vec<Cell> = rows.iter().map(|row| grid.cell(row.point)).collect();
        let parameter = |&param: &Param| -> ArrayRef {
            let values = cells.iter().map(|cell| grid.study.shown(cell, param));
            match grid.schema()[param].kind {
                Kind::Int(..) => Arc::new(values.map(Value::as_int).collect::<Int64Array>()),
                Kind::Real { .. } => Arc::new(values.map(Value::as_real).collect::<Float64Array>()),
                Kind::Flag => Arc::new(values.map(Value::as_flag).collect::<BooleanArray>()),
                Kind::Word(_) => Arc::new(values.map(Value::as_word).collect::<StringArray>()),
                Kind::File(_) => Arc::new(values.map(|value| grid.file_label(value)).collect::<StringArray>()),
            }
        };
        let mut columns: Vec<_> = grid.schema().parameters().iter().map(parameter).collect();
        let mut push = |column: StringArray| columns.push(Arc::new(column));
        if grid.has_named_arms() {
            push(rows.iter().map(|row| grid.arm_name(row.point)).collect());
        }
        push(rows.iter().map(|row| Some(self.sweep.cells.ids[row.cell as usize].to_string())).collect());
        if grid.study.has_models() {
            push(rows.iter().map(|row| Some(self.sweep.work.model_id_of(row.cell)?.to_string())).collect());
        }
        push(StringArray::new_repeated(&experiment.numerics.backend, rows.len()));
        columns
    }

    /// A table with several rows a cell, keyed by `cell_id`.
    fn cell_table(&self, table: &str, write: Sink, lacking: &mut LackingRows) -> Result<()> {
        let cells: Vec<u32> = (0..self.sweep.cells.ids.len() as u32).collect();
        for window in windows(self.stored, table, &cells) {
            let Gathered { columns, lengths, .. } = self.gather(table, window, lacking)?;
            let ids: Vec<_> = window.iter().map(|&cell| self.sweep.cells.ids[cell as usize].to_string()).collect();
            let keys = ids.iter().zip(lengths).flat_map(|(id, rows)| std::iter::repeat_n(id.as_str(), rows));
            let keys: ArrayRef = Arc::new(StringArray::from(keys.collect::<Vec<_>>()));
            write(std::iter::once(keys).chain(columns).collect())?;
        }
        Ok(())
    }

    /// The losses of every model in every epoch, keyed by `model_id`.
    fn training(&self, write: Sink) -> Result<()> {
        for model in &self.sweep.work.models {
            let losses = self.store.losses(model.id)?;
            let losses = losses.with_context(|| format!("the losses of model {} are missing", model.id))?;
            let column = |index: usize| Arc::new(losses.iter().map(|epoch| epoch[index]).collect::<Float64Array>());
            let ids = StringArray::new_repeated(model.id.to_string(), losses.len());
            let epochs = Int64Array::from_iter_values(1..=losses.len() as i64);
            write(vec![Arc::new(ids), Arc::new(epochs), column(0), column(1)])?;
        }
        Ok(())
    }
}
