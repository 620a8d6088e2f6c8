//! All that the runner knows of a study.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use arrow::array::RecordBatch;

use crate::cost::{BatchLimits, CellCost, Pace, TrainingCost};
use crate::error::refuse;
use crate::identity::Numerics;
use crate::machine::NodeShare;
use crate::placement::Device;
use crate::schema::{Cell, Columns, Derivation, Heading, Param, Schema, Value};
use crate::source::InputFile;
use crate::store::{ArtifactKind, Store};

/// The table of losses by epoch, which every study with models offers.
pub const TRAINING: &str = "training";
/// The first column of every outcome.
pub const STATUS: &str = "status";
/// The status of a cell that was not computed, because its numbers don't fit.
pub const INFEASIBLE: &str = "infeasible";
/// The most work that a kill may cost: finished cells and the state of a training are stored this often.
pub const STORE_EVERY: Duration = Duration::from_secs(50);

/// A study, set up for the files that one grid names. It describes cells, and needs no device for that.
pub trait Study: Send + Sync {
    /// Its name and its parameters.
    fn schema(&self) -> &Schema;

    /// Fills in the values that are [decided by](crate::schema::Declaration::decided_by) another parameter.
    fn complete(&self, _cell: &mut Cell) {}

    /// The value that a cell's row shows for `param`. It is an output, and no part of the cell's identity.
    fn shown(&self, cell: &Cell, param: Param) -> Value {
        cell[param]
    }

    /// Refuses a cell that cannot be meant, by its words alone. One whose numbers don't fit is an `infeasible` row.
    fn check(&self, cell: &Cell, numerics: &Numerics) -> Result<()>;

    /// Lifts the checks that an earlier version did not make from a cell whose stored row is feasible, so that what is
    /// added to the row, such as a column or a further table, belongs to it. The cell keeps its identity.
    fn admit(&self, _cell: &mut Cell) {}

    /// The columns of its outcome: `status`, `reason`, then the metrics.
    fn outcome(&self) -> Vec<Heading>;

    /// The further tables with several rows a cell, each with its columns.
    fn cell_tables(&self) -> Vec<(&'static str, Vec<Heading>)>;

    /// Whether the cells of a variant can have a value in a column of `table`. If not, their stored rows don't need it.
    fn has_column(&self, _variant: usize, _table: &str, _column: &str) -> bool {
        true
    }

    /// How columns that were added to the outcome follow from the rows stored before. Any other is null in them.
    fn derivations(&self) -> &'static [Derivation] {
        &[]
    }

    /// The metric that the summary of a run shows.
    fn headline(&self) -> &'static str;

    /// What its columns mean to an analysis, for the footers of its tables. By default none has a meaning.
    fn conventions(&self) -> serde_json::Value {
        serde_json::json!({})
    }

    /// Whether some of its cells need a model.
    fn has_models(&self) -> bool;

    /// What `cell` takes, with these further tables.
    fn cost(&self, cell: &Cell, numerics: &Numerics, tables: &[&'static str]) -> CellCost;

    /// What a user can do about a cell that is too large or too long, as a clause in the imperative.
    fn advice_on_size(&self) -> &'static str;

    /// What the training of the model of `cell` takes.
    fn training_cost(&self, _cell: &Cell, _: &Numerics) -> TrainingCost {
        TrainingCost::default()
    }

    /// How to cut work for a back end that has not been opened.
    fn batch_limits(&self, numerics: &Numerics) -> BatchLimits;

    /// Makes the study ready to compute on `device`, in a process with this share of its machine.
    fn open(self: Arc<Self>, numerics: &Numerics, device: Device, share: NodeShare) -> Result<Arc<dyn Evaluator>>;

    /// One episode of a cell, step by step.
    fn trace(&self, _cell: &Cell, _episode: usize, _: &Numerics, _: &Store) -> Result<RecordBatch> {
        refuse!("the {} study has nothing to trace", self.schema().study)
    }

    /// The names that a grid's `tables` may hold.
    fn extra_tables(&self) -> Vec<&'static str> {
        self.cell_tables().into_iter().map(|(name, _)| name).chain(self.has_models().then_some(TRAINING)).collect()
    }
}

/// What the runner supplies while a study computes.
#[derive(Clone, Copy)]
pub struct TaskContext<'a> {
    /// Where artifacts are found and put.
    pub store: &'a Store,
    /// The further tables that are wanted.
    pub tables: &'a [&'static str],
    /// Once it is set, the call soon ends with [`Stopped`].
    pub stop: &'a AtomicBool,
    /// Is told the share of the call that is done.
    pub progress: &'a (dyn Fn(f64) + Sync),
}

/// A call ended because it was told to stop.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

/// A study on a back end.
pub trait Evaluator: Send + Sync {
    /// The back end and its device, for logs.
    fn describe(&self) -> String;

    /// How to cut work for it.
    fn batch_limits(&self) -> BatchLimits;

    /// Makes and stores the artifact of this kind that each of `cells` needs, unless it is stored.
    fn make(&self, kind: ArtifactKind, cells: &[Cell], context: &TaskContext) -> Result<()>;

    /// The outcome's columns, and a list column for each further table that is wanted, with a row a cell. The cells of
    /// a group share their model and their [`CellCost::stages`].
    fn evaluate(&self, groups: &[&[Cell]], context: &TaskContext) -> Result<Columns>;

    /// Seconds for a stack of so many models like that of `cell`, from a moment's work that is thrown away.
    fn time_training(&self, cell: &Cell, stack: usize) -> Option<f64>;

    /// The pace of cells like `cell`, measured in the same way. `inputs` are the grid's files.
    fn time_cell(&self, cell: &Cell, inputs: &[InputFile], context: &TaskContext) -> Result<Pace>;
}
