//! Studies: what is computed for a cell. A study turns cells into the kernels' descriptions of work, and the
//! kernels' outcomes into columns. To add one, write its file and list it in [`ALL`].

mod closed_loop;
mod columns;
mod link;
pub mod specs;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch};
use wmsweep_kernels::{Control, Engine, Model};

pub use columns::Heading;

use crate::error::refuse;
use crate::params::{Cell, Param};

/// Every study.
pub static ALL: &[&dyn Study] = &[&closed_loop::ClosedLoop, &link::LinkStudy];

/// The table of losses by epoch, which every study with a world model offers.
pub const TRAINING: &str = "training";

/// What a cell takes. Work is counted in multiply-adds of a large product, as the kernels count it.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// Whether it needs a world model.
    pub model: bool,
    /// Work that cells with the same scenario and model pay once a call.
    pub shared: f64,
    /// Work of its own.
    pub own: f64,
    /// Episodes that it flies.
    pub episodes: usize,
    /// Rows that it adds to the further tables, at most.
    pub table_rows: usize,
    /// Bytes that it needs, at most.
    pub bytes: f64,
}

/// Cells that share a scenario and a model.
pub struct Group<'a> {
    /// The cells.
    pub cells: &'a [Cell],
    /// Their model, if they need one.
    pub model: Option<&'a Model>,
}

/// What a study computes with.
pub struct Tools<'a> {
    /// The back end.
    pub engine: &'a dyn Engine,
    /// The hold on its calls.
    pub control: &'a Control<'a>,
    /// The further tables that are wanted.
    pub tables: &'a [&'static str],
}

/// A study.
pub trait Study: Sync {
    /// Its name in a grid.
    fn name(&self) -> &'static str;

    /// What it does, in a sentence.
    fn help(&self) -> &'static str;

    /// Whether `param` is one of its parameters.
    fn uses(&self, param: Param) -> bool;

    /// The columns of its outcome: `status`, `reason`, then the metrics.
    fn outcome(&self) -> Vec<Heading>;

    /// The metric that the summary of a run shows.
    fn headline(&self) -> &'static str;

    /// The further tables with several rows a cell, each with its columns.
    fn cell_tables(&self) -> Vec<(&'static str, Vec<Heading>)> {
        Vec::new()
    }

    /// What `cell` takes, with these further tables.
    fn demand(&self, cell: &Cell, tables: &[&'static str]) -> Demand;

    /// A cell whose work goes at the same rate as `cell`'s but is soon over, even with an untrained model.
    fn probe(&self, cell: &Cell, _untrained: bool) -> Cell {
        cell.clone()
    }

    /// The outcome's columns, and a list column for each further table that is wanted, with a row a cell.
    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Vec<(&'static str, ArrayRef)>>;

    /// One episode of a cell, step by step.
    fn trace(&self, _cell: &Cell, _model: Option<&Model>, _episode: usize) -> Result<RecordBatch> {
        refuse!("the {} study flies no episodes, so there is nothing to trace", self.name())
    }

    /// Whether some of its cells need a world model.
    fn has_models(&self) -> bool {
        self.uses(Param::Model)
    }

    /// The names that a grid's `tables` may hold.
    fn extra_tables(&self) -> Vec<&'static str> {
        self.cell_tables().into_iter().map(|(name, _)| name).chain(self.has_models().then_some(TRAINING)).collect()
    }
}
