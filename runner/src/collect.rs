//! Collection: from the stored parts to a run's tables, in grid order, a window of rows at a time.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use rayon::prelude::*;
use serde_json::{Map, Value as Json, json};
use tracing::info;

use crate::grid::Row;
use crate::params::{Cell, Kind, Param, Value};
use crate::plan::{Experiment, Sweep};
use crate::store::{CELL_ID, FORMAT, RESULTS, ROW_GROUP, Run, Store, Survey, write_table};
use crate::studies::{Heading, TRAINING};
use crate::words::counted;

/// Rows gathered from the parts at once. It bounds the memory of a collection.
const WINDOW: usize = ROW_GROUP;
/// Rows whose parameters one thread lays out at once.
const BATCH: usize = 1 << 12;
const MODEL_ID: &str = "model_id";

/// Writes all of a finished run's tables; the results come last, so that they vouch for the others.
pub fn collect(sweep: &Sweep, store: &Store, run: &Run, survey: &Survey) -> Result<()> {
    info!("collecting {}", counted(sweep.cells.rows.len(), "row"));
    let collector = Collector { sweep, run, survey };
    for (table, headings) in sweep.experiment.grid.study.cell_tables(&sweep.experiment.grid.plants()) {
        if sweep.experiment.grid.tables.contains(&table) {
            collector.cell_table(table, &headings)?;
        }
    }
    if sweep.experiment.wants_losses() {
        collector.training(store)?;
    }
    collector.results(&sweep.cells.rows, &run.table_path(RESULTS))?;
    store.clear_failures(run);
    run.record_collection()
}

/// Whether a run's tables are intact.
pub fn is_up_to_date(_: &Experiment, run: &Run) -> bool {
    run.is_collected()
}

/// Writes the rows that are stored so far to `path`, and returns how many there are.
pub fn collect_partial(sweep: &Sweep, run: &Run, survey: &Survey, path: &Path) -> Result<usize> {
    let stored = |row: &Row| survey.location(RESULTS, row.cell).is_some();
    let rows: Vec<_> = sweep.cells.rows.iter().copied().filter(stored).collect();
    Collector { sweep, run, survey }.results(&rows, path)?;
    Ok(rows.len())
}

/// The names of the columns of an experiment's results.
pub fn result_columns(experiment: &Experiment) -> Vec<String> {
    result_schema(experiment).fields().iter().map(|field| field.name().clone()).collect()
}

fn text_field(name: &str) -> Field {
    Field::new(name, DataType::Utf8, true)
}

fn result_schema(experiment: &Experiment) -> Schema {
    let grid = &experiment.grid;
    let parameters = grid.parameters().iter().map(|param| {
        let data_type = match param.declaration().kind {
            Kind::Int(..) => DataType::Int64,
            Kind::Real { .. } => DataType::Float64,
            Kind::Flag => DataType::Boolean,
            Kind::Word(_) | Kind::File => DataType::Utf8,
        };
        Field::new(param.name(), data_type, true)
    });
    let labels = [grid.has_named_arms().then_some("arm"), Some(CELL_ID), grid.study.has_models().then_some(MODEL_ID)];
    let labels = labels.into_iter().flatten().chain(["backend"]).map(text_field);
    Schema::new(parameters.chain(labels).chain(grid.study.outcome().iter().map(Heading::field)).collect::<Vec<_>>())
}

struct Collector<'a> {
    sweep: &'a Sweep,
    run: &'a Run,
    survey: &'a Survey,
}

impl Collector<'_> {
    fn results(&self, rows: &[Row], path: &Path) -> Result<()> {
        let schema = Arc::new(result_schema(&self.sweep.experiment));
        let headings = self.sweep.experiment.grid.study.outcome();
        let fields: Vec<_> = headings.iter().map(Heading::field).collect();
        write_table(path, &schema, self.footer(RESULTS, &headings), |write| {
            for window in rows.chunks(WINDOW) {
                let cells: Vec<_> = window.iter().map(|row| row.cell).collect();
                let outcome = self.survey.gather(RESULTS, &fields, &cells)?;
                let batch = |(index, rows): (usize, &[Row])| {
                    let outcome = outcome.iter().map(|column| column.slice(index * BATCH, rows.len()));
                    self.inputs(rows).into_iter().chain(outcome).collect::<Vec<_>>()
                };
                window
                    .par_chunks(BATCH)
                    .enumerate()
                    .map(batch)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .try_for_each(&mut *write)?;
            }
            Ok(())
        })
    }

    /// The columns that the grid alone decides: those of [`result_schema`] before the outcome.
    fn inputs(&self, rows: &[Row]) -> Vec<ArrayRef> {
        let (experiment, grid) = (&self.sweep.experiment, &self.sweep.experiment.grid);
        let cells: Vec<Cell> = rows.iter().map(|row| grid.cell(row.point)).collect();
        let parameter = |&param: &Param| -> ArrayRef {
            let values = cells.iter().map(|cell| cell.shown(param));
            match param.declaration().kind {
                Kind::Int(..) => Arc::new(values.map(Value::as_int).collect::<Int64Array>()),
                Kind::Real { .. } => Arc::new(values.map(Value::as_real).collect::<Float64Array>()),
                Kind::Flag => Arc::new(values.map(Value::as_flag).collect::<BooleanArray>()),
                Kind::Word(_) => Arc::new(values.map(Value::as_word).collect::<StringArray>()),
                Kind::File => Arc::new(values.map(|value| Some(grid.file(value)?.0)).collect::<StringArray>()),
            }
        };
        let mut columns: Vec<_> = grid.parameters().iter().map(parameter).collect();
        let mut push = |column: StringArray| columns.push(Arc::new(column));
        if grid.has_named_arms() {
            push(rows.iter().map(|row| grid.arm_name(row.point)).collect());
        }
        push(rows.iter().map(|row| Some(self.sweep.cells.ids[row.cell as usize].to_string())).collect());
        if grid.study.has_models() {
            push(
                cells
                    .iter()
                    .map(|cell| Some(experiment.model_id(cell, &experiment.demand(cell))?.to_string()))
                    .collect(),
            );
        }
        push(StringArray::new_repeated(&experiment.numerics.backend, rows.len()));
        columns
    }

    /// A table with several rows a cell, keyed by `cell_id`.
    fn cell_table(&self, table: &str, headings: &[Heading]) -> Result<()> {
        let fields: Vec<_> = headings.iter().map(Heading::field).collect();
        let schema = Arc::new(Schema::new([&[text_field(CELL_ID)], fields.as_slice()].concat()));
        let nested = [Field::new_list(table, Field::new_list_field(DataType::Struct(fields.into()), false), true)];
        let mut filled = 0;
        let cells: Vec<u32> = (0..self.sweep.cells.ids.len() as u32).collect();
        let windows = cells.split_inclusive(|&cell| {
            let part = self.survey.location(table, cell).map(|location| &self.survey.parts[location.part as usize]);
            filled = if filled < WINDOW { filled } else { 0 } + part.map_or(1, |part| part.values_per_cell.max(1));
            filled >= WINDOW
        });
        write_table(&self.run.table_path(table), &schema, self.footer(table, headings), |write| {
            for window in windows {
                let lists = self.survey.gather(table, &nested, window)?.remove(0);
                let lists = lists.as_list::<i32>();
                let ids: Vec<_> = window.iter().map(|&cell| self.sweep.cells.ids[cell as usize].to_string()).collect();
                let keys = ids
                    .iter()
                    .zip(lists.offsets().lengths())
                    .flat_map(|(id, rows)| std::iter::repeat_n(Some(id), rows));
                let keys: ArrayRef =
                    Arc::new(StringArray::from(keys.map(|id| id.map(String::as_str)).collect::<Vec<_>>()));
                write(std::iter::once(keys).chain(lists.values().as_struct().columns().iter().cloned()).collect())?;
            }
            Ok(())
        })
    }

    /// The losses of every model in every epoch, keyed by `model_id`.
    fn training(&self, store: &Store) -> Result<()> {
        let loss = |name| Field::new(name, DataType::Float64, true);
        let fields =
            [text_field(MODEL_ID), Field::new("epoch", DataType::Int64, true), loss("train_loss"), loss("val_loss")];
        let schema = Arc::new(Schema::new(fields.to_vec()));
        write_table(&self.run.table_path(TRAINING), &schema, self.footer(TRAINING, &[]), |write| {
            for model in &self.sweep.work.models {
                let losses =
                    store.losses(model.id)?.with_context(|| format!("the losses of model {} are missing", model.id))?;
                let column = |index: usize| Arc::new(losses.iter().map(|epoch| epoch[index]).collect::<Float64Array>());
                let ids = StringArray::new_repeated(model.id.to_string(), losses.len());
                write(vec![
                    Arc::new(ids),
                    Arc::new(Int64Array::from_iter_values(1..=losses.len() as i64)),
                    column(0),
                    column(1),
                ])?;
            }
            Ok(())
        })
    }

    /// What a table says about itself.
    fn footer(&self, table: &str, headings: &[Heading]) -> String {
        let (grid, frozen) = (&self.sweep.experiment.grid, &self.run.frozen);
        let parameters = if table == RESULTS { grid.parameters() } else { &[] };
        let units = parameters.iter().map(|param| (param.name(), param.declaration().unit));
        let units = units
            .chain(headings.iter().map(|heading| (heading.name, heading.unit)))
            .filter(|(_, unit)| !unit.is_empty());
        let meanings = parameters.iter().map(|param| (param.name(), param.declaration().help));
        let mut meanings = meanings.chain(headings.iter().map(|heading| (heading.name, heading.help)));
        let object = |pairs: &mut dyn Iterator<Item = (&str, &str)>| -> Map<String, Json> {
            pairs.map(|(key, value)| (key.to_owned(), value.into())).collect()
        };
        json!({
            "format": FORMAT,
            "version": crate::VERSION,
            "study": grid.study.name(),
            "name": frozen.name,
            "table": table,
            "numerics": frozen.numerics,
            "grid": frozen.grid,
            "parameters": parameters.iter().map(|param| param.name()).collect::<Vec<_>>(),
            "follows": object(&mut grid.followers().map(|(param, source)| (param.name(), source.name()))),
            "units": object(&mut { units }),
            "meanings": object(&mut meanings),
            "planned_rows": (table == RESULTS).then_some(self.sweep.cells.rows.len()),
        })
        .to_string()
    }
}
