//! What a study of plants says about itself. `PlantStudy` adds all that these have in common.

use anyhow::Result;
use arrow::array::RecordBatch;
use wmsweep_analysis::conventions::Conventions;
use wmsweep_core::cost::CellCost;
use wmsweep_core::error::refuse;
use wmsweep_core::schema::{Cell, Columns, Declaration, Derivation, Heading};
use wmsweep_kernels::{Context, Engine, Hardware, Model, Plant};

use crate::params::{param, stage};
use crate::plants::{PlantCell, Plants};
use crate::stages::Inputs;

/// What the refusal of a cell ends on, since the cell may be one corner of a larger product.
pub const OR_EXCLUDE: &str = "or leave such cells out with [[arm]] or [[exclude]]";

/// Cells that share their model and their [`CellCost::stages`].
pub struct CellGroup<'a> {
    /// The cells.
    pub cells: Vec<PlantCell<'a>>,
    /// Their model, if they need one.
    pub model: Option<&'a Model>,
}

/// What a study computes with.
pub struct Tools<'a> {
    /// The back end.
    pub engine: &'a Engine,
    /// What its calls are given.
    pub context: &'a Context<'a>,
    /// The grid's plants.
    pub plants: &'a Plants,
    /// The further tables that are wanted.
    pub tables: &'a [&'static str],
}

/// A study whose cells each have a plant.
pub trait Simulation: Sync {
    /// Its name in a grid.
    fn name(&self) -> &'static str;

    /// What it does, in a sentence.
    fn help(&self) -> &'static str;

    /// Whether this is one of its parameters. It has those of a plant if it has `seed`.
    fn uses(&self, declared: &Declaration) -> bool;

    /// Refuses a cell that cannot be meant, by its words alone. One whose numbers don't fit is an `infeasible` row.
    fn check(&self, _cell: PlantCell) -> Result<()> {
        Ok(())
    }

    /// The columns of its outcome: `status`, `reason`, then the metrics.
    fn outcome(&self, plants: &Plants) -> Vec<Heading>;

    /// The further tables with several rows a cell, each with its columns.
    fn cell_tables(&self, _: &Plants) -> Vec<(&'static str, Vec<Heading>)> {
        Vec::new()
    }

    /// The columns of `table` that `plant` adds. They are null in the rows of a plant that does not add them.
    fn plant_columns(&self, _: &Plant, _table: &str) -> Vec<Heading> {
        Vec::new()
    }

    /// How columns that were added to the outcome follow from the rows stored before. Any other is null in them.
    fn derivations(&self) -> &'static [Derivation] {
        &[]
    }

    /// What its own columns mean to an analysis. The summary of a run shows the first headline.
    fn conventions(&self, plants: &Plants) -> Conventions;

    /// The stored stages that `cell` reads, and what it takes with these further tables.
    fn cost(&self, cell: PlantCell, tables: &[&'static str], hardware: Hardware) -> (Inputs, CellCost);

    /// A cell whose work goes at the same rate as `cell`'s but is soon over, even with an untrained model.
    fn probe(&self, cell: &Cell, _untrained: bool) -> Cell {
        cell.clone()
    }

    /// The outcome's columns, and a list column for each further table that is wanted, with a row a cell.
    fn compute(&self, groups: &[CellGroup], tools: &Tools) -> Result<Columns>;

    /// One episode of a cell, step by step.
    fn trace(&self, _: PlantCell, _: Option<&Model>, _episode: usize, _: &Context) -> Result<RecordBatch> {
        refuse!("the {} study simulates no episodes over a link, so there is nothing to trace", self.name())
    }

    /// The columns that the plants of a grid add to `table`, each once.
    fn added_columns(&self, plants: &Plants, table: &str) -> Vec<Heading> {
        let mut headings: Vec<Heading> = Vec::new();
        for heading in plants.used().flat_map(|plant| self.plant_columns(plant, table)) {
            if headings.iter().all(|known| known.name != heading.name) {
                headings.push(heading);
            }
        }
        headings
    }
}

/// Whether a parameter belongs to a model or to the held-out windows that it is tested on, but for their length.
pub(super) fn tests_a_model(declared: &Declaration) -> bool {
    let is_on_link = matches!(declared.param, param::LINK_WARMUP_STEPS | param::MAX_HORIZON);
    declared.param == param::WEIGHTS
        || !is_on_link && declared.feeds.overlaps(stage::AGENT.and(stage::MODEL).and(stage::SCENARIO))
}
