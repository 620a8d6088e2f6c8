//! What a run's tables look like, apart from their rows: their columns and their footers.

use arrow::datatypes::{DataType, Field, Schema};
use serde_json::{Map, Value as Json, json};

use crate::experiment::Experiment;
use crate::id::Id;
use crate::schema::{Heading, Kind};
use crate::store::{CELL_ID, FORMAT, Frozen, RESULTS};
use crate::study::TRAINING;

const MODEL_ID: &str = "model_id";

fn text_field(name: &str) -> Field {
    Field::new(name, DataType::Utf8, true)
}

/// The columns of `table` that the parts hold.
fn headings(experiment: &Experiment, table: &str) -> Vec<Heading> {
    let grid = &experiment.grid;
    if table == RESULTS {
        return grid.study.outcome();
    }
    let tables = grid.study.cell_tables();
    tables.into_iter().find(|(name, _)| *name == table).map(|(_, headings)| headings).unwrap_or_default()
}

/// The columns of `table` that the parts hold, as fields.
pub fn stored_fields(experiment: &Experiment, table: &str) -> Vec<Field> {
    headings(experiment, table).iter().map(Heading::field).collect()
}

/// All columns of `table`.
pub fn schema(experiment: &Experiment, table: &str) -> Schema {
    let loss = |name| Field::new(name, DataType::Float64, true);
    let keys = match table {
        RESULTS => input_fields(experiment),
        TRAINING => {
            vec![text_field(MODEL_ID), Field::new("epoch", DataType::Int64, true), loss("train_loss"), loss("val_loss")]
        }
        _ => vec![text_field(CELL_ID)],
    };
    Schema::new([keys, stored_fields(experiment, table)].concat())
}

/// The columns of the results that the grid alone decides.
fn input_fields(experiment: &Experiment) -> Vec<Field> {
    let grid = &experiment.grid;
    let parameters = grid.schema().parameters().iter().map(|&param| {
        let data_type = match grid.schema()[param].kind {
            Kind::Int(..) => DataType::Int64,
            Kind::Real { .. } => DataType::Float64,
            Kind::Flag => DataType::Boolean,
            Kind::Word(_) | Kind::File(_) => DataType::Utf8,
        };
        Field::new(grid.schema()[param].name, data_type, true)
    });
    let labels = [grid.has_named_arms().then_some("arm"), Some(CELL_ID), grid.study.has_models().then_some(MODEL_ID)];
    parameters.chain(labels.into_iter().flatten().chain(["backend"]).map(text_field)).collect()
}

/// What a table says about itself, as far as its rows have no part in it.
pub fn footer(experiment: &Experiment, frozen: &Frozen, table: &str) -> Json {
    let grid = &experiment.grid;
    let schema = grid.schema();
    let headings = headings(experiment, table);
    let parameters = if table == RESULTS { schema.parameters() } else { &[] };
    let parameters: Vec<_> = parameters.iter().map(|&param| &schema[param]).collect();
    let units = parameters.iter().map(|param| (param.name, param.unit));
    let units = units.chain(headings.iter().map(|heading| (heading.name, heading.unit)));
    let meanings = parameters.iter().map(|param| (param.name, param.help));
    json!({
        "format": FORMAT,
        "study": schema.study,
        "name": frozen.name,
        "table": table,
        "numerics": frozen.numerics,
        "grid": frozen.grid,
        "parameters": parameters.iter().map(|param| param.name).collect::<Vec<_>>(),
        "follows": object(grid.followers().map(|(param, source)| (schema[param].name, schema[source].name))),
        "units": object(units.filter(|(_, unit)| !unit.is_empty())),
        "conventions": grid.study.conventions(),
        "meanings": object(meanings.chain(headings.iter().map(|heading| (heading.name, heading.help)))),
    })
}

fn object<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Map<String, Json> {
    pairs.map(|(key, value)| (key.to_owned(), value.into())).collect()
}

/// The names of the columns of `table`.
pub fn column_names(experiment: &Experiment, table: &str) -> Vec<String> {
    schema(experiment, table).fields().iter().map(|field| field.name().clone()).collect()
}

/// An identity that changes when a version gives a run's tables other columns or other footers.
pub fn id(experiment: &Experiment, frozen: &Frozen) -> Id {
    let tables = frozen.tables().map(|table| (column_names(experiment, table), footer(experiment, frozen, table)));
    Id::of_json(&tables.collect::<Vec<_>>())
}
