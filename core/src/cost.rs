//! What work takes, as a study estimates it. Work has one unit, of which a core does about [`NOMINAL_RATE`] a second.

use crate::schema::Stages;
use crate::store::{Artifact, ArtifactKind};

/// Units of work a second, roughly.
pub const NOMINAL_RATE: f64 = 5e10;

/// What a cell takes.
#[derive(Clone)]
pub struct CellCost {
    /// The stored results of stages that it rests on.
    pub needs: Vec<Need>,
    /// The stages that it has in common with the other cells of its group, beside the model.
    pub stages: Stages,
    /// Work that a group pays once a call.
    pub shared: f64,
    /// Work that a group pays once in a process, since the study keeps what comes of it.
    pub kept: f64,
    /// Work of its own.
    pub own: f64,
    /// Episodes that it simulates.
    pub episodes: usize,
    /// Rows that it adds to the further tables, at most.
    pub table_rows: usize,
    /// Bytes that it needs, at most.
    pub bytes: f64,
    /// Those of them that add up over the cells of a call, on a back end that holds them all at once.
    pub held: f64,
}

impl CellCost {
    /// A cell that is only written down.
    pub const BOOKKEEPING: CellCost = CellCost {
        needs: Vec::new(),
        stages: Stages::NONE,
        shared: 0.0,
        kept: 0.0,
        own: 50_000.0,
        episodes: 0,
        table_rows: 0,
        bytes: 0.0,
        held: 0.0,
    };

    /// The [`CellCost::episodes`] of a cell that gains nothing from others in its call.
    pub const ALONE: usize = 1 << 24;

    /// The model that its row names.
    pub fn model(&self) -> Option<&Need> {
        self.needs.iter().find(|need| need.artifact.kind == ArtifactKind::Model)
    }

    /// The bytes that its artifacts take while a call uses them.
    pub fn artifact_bytes(&self) -> f64 {
        self.needs.iter().map(|need| need.bytes).sum()
    }

    /// The artifacts that are made on demand, each with the work that this cell would pay for it.
    pub fn on_demand(&self) -> impl Iterator<Item = (Artifact, f64)> {
        self.needs.iter().filter_map(|need| match need.supply {
            Supply::OnDemand { work } => Some((need.artifact, work)),
            Supply::Task | Supply::File => None,
        })
    }
}

/// The stored result of a stage, as a cell needs it.
#[derive(Clone, Copy)]
pub struct Need {
    /// Which it is.
    pub artifact: Artifact,
    /// How it gets into the store.
    pub supply: Supply,
    /// The bytes that it takes while a call uses it.
    pub bytes: f64,
}

/// How an artifact gets into the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    /// A task of its own trains it, and the cells wait for that.
    Task,
    /// The first thread that needs it makes it, and the others wait.
    OnDemand {
        /// The work of making it, or 0 if it is made for the cell's model and not for the cell.
        work: f64,
    },
    /// It is the copy of a user's file.
    File,
}

/// What the training of a model takes.
#[derive(Clone, Copy, Default)]
pub struct TrainingCost {
    /// Its work.
    pub work: f64,
    /// The bytes that it needs, at most.
    pub bytes: f64,
    /// Equal for the models that can train in one stack.
    pub class: u64,
}

/// How much work a back end takes at once.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimits {
    /// The models that it trains in one stack.
    pub models: usize,
    /// The episodes that keep it busy in one call.
    pub episodes: usize,
    /// The bytes that one call may hold, if it holds all its cells at once.
    pub bytes: Option<f64>,
    /// Whether each thread makes calls of its own.
    pub call_per_thread: bool,
    /// The host's memory that its libraries take.
    pub library_bytes: f64,
}

impl BatchLimits {
    /// How many calls a process with so many threads makes at once.
    pub fn calls(&self, threads: usize) -> usize {
        if self.call_per_thread { threads } else { 1 }
    }

    /// The bytes of a task whose largest cell or training needs `largest`.
    pub fn task_bytes(&self, largest: f64) -> f64 {
        largest + self.bytes.unwrap_or(0.0)
    }
}

/// Measured seconds for a unit of a cell's work.
#[derive(Clone, Copy)]
pub struct Pace {
    /// Of its own work.
    pub own: f64,
    /// Of the work that it shares.
    pub shared: f64,
    /// Of both together.
    pub overall: f64,
}
