//! Studies: what is computed for a cell. A study turns cells into the kernels' descriptions of work, and the
//! kernels' outcomes into columns. To add one, write its file and list it in [`ALL`].

mod closed_loop;
mod columns;
mod derivation;
mod horizon;
mod link;
mod policy;
pub mod rules;
pub mod specs;
mod uncertainty;
pub mod weights;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch};
use wmsweep_kernels::{Context as EngineContext, Engine, Hardware, Model, Ppo};

pub use columns::Heading;
pub use derivation::{Derivation, Derived, StoredRow};

use crate::error::refuse;
use crate::params::Facts;
use crate::params::{Cell, Param, Stage};

/// Every study.
pub static ALL: &[&dyn Study] = &[
    &closed_loop::CLOSED_LOOP,
    &closed_loop::TRACKING,
    &horizon::Horizon,
    &link::LinkStudy,
    &uncertainty::Uncertainty,
    &policy::PolicyStudy,
];

/// The table of losses by epoch, which every study with a world model offers.
pub const TRAINING: &str = "training";

/// What a cell takes. Work is in the kernels' unit, of which a second has about [`wmsweep_kernels::NOMINAL_RATE`].
#[derive(Clone)]
pub struct Demand {
    /// Whether it needs a world model.
    pub model: bool,
    /// The agent that it needs.
    pub agent: Option<Ppo>,
    /// What it has in common with the other cells of its group, beside the model.
    pub stages: &'static [Stage],
    /// Work that a group pays once a call.
    pub shared: f64,
    /// Work that a group pays once in a process, since the engine keeps what comes of it.
    pub kept: f64,
    /// Work of its own.
    pub own: f64,
    /// Episodes that it flies.
    pub episodes: usize,
    /// Rows that it adds to the further tables, at most.
    pub table_rows: usize,
    /// Bytes that it needs, at most.
    pub bytes: f64,
    /// Those of them that add up over the cells of a call, on a back end that holds them all at once.
    pub held: f64,
}

impl Demand {
    /// A cell that is only written down.
    const BOOKKEEPING: Demand = Demand {
        model: false,
        agent: None,
        stages: &[],
        shared: 0.0,
        kept: 0.0,
        own: 50_000.0,
        episodes: 0,
        table_rows: 0,
        bytes: 0.0,
        held: 0.0,
    };

    /// The [`Demand::episodes`] of a cell that gains nothing from others in its call.
    const ALONE: usize = 1 << 24;
}

/// Cells that share their model and their [`Demand::stages`].
pub struct Group<'a> {
    /// The cells.
    pub cells: &'a [Cell],
    /// Their model, if they need one.
    pub model: Option<&'a Model>,
}

/// What a study computes with.
pub struct Tools<'a> {
    /// The back end.
    pub engine: &'a Engine,
    /// The hold on its calls.
    pub context: &'a EngineContext<'a>,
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

    /// Refuses a cell that cannot be meant, by its words alone. One whose numbers don't fit is an `infeasible` row.
    fn check(&self, _cell: &Cell) -> Result<()> {
        Ok(())
    }

    /// The columns of its outcome: `status`, `reason`, then the metrics.
    fn outcome(&self) -> Vec<Heading>;

    /// How columns that were added to the outcome follow from the rows stored before. Any other is null in them.
    fn derivations(&self) -> &'static [Derivation] {
        &[]
    }

    /// The metric that the summary of a run shows.
    fn headline(&self) -> &'static str;

    /// The further tables with several rows a cell, each with the columns that it has for these plants.
    fn cell_tables(&self, _plants: &[&Facts]) -> Vec<(&'static str, Vec<Heading>)> {
        Vec::new()
    }

    /// What `cell` takes, with these further tables.
    fn demand(&self, cell: &Cell, tables: &[&'static str], hardware: Hardware) -> Demand;

    /// A cell whose work goes at the same rate as `cell`'s but is soon over, even with an untrained model.
    fn probe(&self, cell: &Cell, _untrained: bool) -> Cell {
        cell.clone()
    }

    /// The outcome's columns, and a list column for each further table that is wanted, with a row a cell.
    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Vec<(&'static str, ArrayRef)>>;

    /// One episode of a cell, step by step.
    fn trace(&self, _cell: &Cell, _model: Option<&Model>, _episode: usize, _: &EngineContext) -> Result<RecordBatch> {
        refuse!("the {} study flies no episodes over a link, so there is nothing to trace", self.name())
    }

    /// Whether some of its cells need a world model.
    fn has_models(&self) -> bool {
        self.uses(Param::Model)
    }

    /// The names that a grid's `tables` may hold.
    fn extra_tables(&self) -> Vec<&'static str> {
        self.cell_tables(&[]).into_iter().map(|(name, _)| name).chain(self.has_models().then_some(TRAINING)).collect()
    }
}

/// Whether `param` belongs to a model or to the held-out windows that it is tested on, but for their length.
fn tests_a_model(param: Param) -> bool {
    let on_link = matches!(param, Param::LinkWarmupSteps | Param::MaxHorizon);
    param == Param::Weights || !on_link && param.feeds(&[Stage::Agent, Stage::Model, Stage::Scenario])
}
