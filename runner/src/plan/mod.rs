//! Planning: from a grid to the models to train and the shards of cells that use them.

mod clock;
pub mod estimate;
mod memory;
mod slices;
mod tasks;
mod work;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tracing::warn;
use wmsweep_analysis::Recipe;
use wmsweep_kernels::NOMINAL_RATE;

pub use slices::cut_slices;
pub use tasks::{Planned, Sizing, Task, cut_tasks};
pub use work::{ModelWork, Pending, Work};

use crate::backend::Backend;
use crate::collect::result_columns;
use crate::grid::{Expansion, Grid, GridFile, WeightsSource};
use crate::identity::{Id, Numerics};
use crate::params::{Cell, Param, Value};
use crate::store::{FORMAT, Frozen, Run, Store, Survey};
use crate::studies::{Demand, TRAINING};

/// Seconds of one cell, at the nominal rate, that are worth a warning.
const LONG_CELL: f64 = 120.0;

/// A grid, and what computes it: enough to name and to compute any of its cells.
pub struct Experiment {
    /// The grid.
    pub grid: Grid,
    /// What computes its numbers.
    pub numerics: Numerics,
}

/// What a cell shares with others. Cells with equal keys are best computed in one call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupKey {
    /// The model that it needs.
    pub model: Option<Id>,
    stages: Option<Id>,
}

impl Experiment {
    /// The experiment that a grid file asks for, and its weights files. Its recipe is checked too, so
    /// that a mistyped gate stops a run before any work.
    pub fn asked(file: &GridFile, settings: &[String], backend: Backend) -> Result<(Experiment, Vec<WeightsSource>)> {
        let (grid, weights) = file.grid(settings)?;
        let experiment = Experiment { grid, numerics: backend.numerics() };
        if backend != Backend::Cpu && experiment.grid.has_word(Param::Precision, "int16") {
            let error = anyhow!(
                "`precision` \"int16\" needs the cpu back end; use \"f32\", or leave out --backend and --device"
            );
            return Err(file.at_fault(error));
        }
        let check = || anyhow::Ok(Recipe::deserialize(file.recipe())?.check(&result_columns(&experiment))?);
        check().map_err(|error| file.at_fault(error))?;
        Ok((experiment, weights))
    }

    /// The experiment that was frozen.
    pub fn thaw(frozen: &Frozen) -> Result<Experiment> {
        let grid =
            Grid::thaw(&frozen.grid).with_context(|| format!("cannot read the frozen grid of `{}`", frozen.name))?;
        Ok(Experiment { grid, numerics: frozen.numerics.clone() })
    }

    /// The experiment as a run of this name.
    pub fn freeze(&self, name: String) -> Frozen {
        Frozen { format: FORMAT, name, numerics: self.numerics.clone(), grid: self.grid.freeze() }
    }

    /// A cell's identity.
    pub fn cell_id(&self, cell: &Cell) -> Id {
        self.numerics.cell_id(self.grid.study.name(), cell)
    }

    /// What a cell takes.
    pub fn demand(&self, cell: &Cell) -> Demand {
        self.grid.study.demand(cell, &self.grid.tables, self.numerics.hardware())
    }

    /// The identity of the model that a cell needs, if it needs one.
    pub fn model_id(&self, cell: &Cell, demand: &Demand) -> Option<Id> {
        demand.model.then(|| match cell[Param::Weights] {
            Value::File(id) => id,
            _ => self.numerics.model_id(cell),
        })
    }

    /// What a cell shares with others.
    pub fn group_key(&self, cell: &Cell, demand: &Demand) -> GroupKey {
        let stages = (!demand.stages.is_empty()).then(|| self.numerics.stages_id(demand.stages, cell));
        GroupKey { model: self.model_id(cell, demand), stages }
    }

    /// Whether the grid asks for the losses of every epoch.
    pub fn wants_losses(&self) -> bool {
        self.grid.tables.contains(&TRAINING)
    }

    /// The further tables that parts hold.
    pub fn cell_tables(&self) -> Vec<&'static str> {
        self.grid.tables.iter().copied().filter(|&table| table != TRAINING).collect()
    }
}

/// An experiment with all its cells laid out.
pub struct Sweep {
    /// The grid and its numerics.
    pub experiment: Arc<Experiment>,
    /// Its rows and distinct cells.
    pub cells: Expansion,
    /// What they take, and the order in which they are done.
    pub work: Work,
}

impl Sweep {
    /// Lays out an experiment.
    pub fn new(experiment: Experiment) -> Sweep {
        let cells = Expansion::new(&experiment.grid, &experiment.numerics);
        let work = Work::new(&experiment, &cells);
        Sweep { experiment: Arc::new(experiment), cells, work }
    }

    /// The sweep that a grid file asks for.
    pub fn asked(file: &GridFile, experiment: Experiment) -> Result<Sweep> {
        memory::check_grid(&experiment.grid)?;
        let sweep = Sweep::new(experiment);
        if sweep.cells.ids.is_empty() {
            return Err(file.at_fault(anyhow!("[[exclude]] drops every cell; exclude less")));
        }
        Ok(sweep)
    }

    /// The sweep of a stored run.
    pub fn of(run: &Run) -> Result<Sweep> {
        Ok(Sweep::new(Experiment::thaw(&run.frozen)?))
    }

    /// Warns if a pending cell takes longer than a kill should cost, since a cell is stored only when it is whole.
    pub fn warn_of_long_cell(&self, pending: &Pending) {
        let costs = pending.cells.iter().map(|&cell| (self.work.cost_after(None, cell) / NOMINAL_RATE, cell));
        if let Some((seconds, cell)) =
            costs.filter(|&(seconds, _)| seconds > LONG_CELL).max_by(|a, b| a.0.total_cmp(&b.0))
        {
            warn!(
                "one cell ({}) takes a core or GPU up to {:.0} minutes, and starts afresh after a stop or a time limit; \
                 more seeds with fewer `episodes` would be safer",
                self.experiment.grid.describe(self.cells.points[cell as usize]),
                seconds / 60.0
            );
        }
    }

    /// Finds its cells among all of the store's parts.
    pub fn survey(&self, store: &Store) -> Result<Survey> {
        self.survey_in(store, store.part_folders()?)
    }

    /// Finds its cells among the parts in `folders`.
    pub fn survey_in(&self, store: &Store, folders: Vec<String>) -> Result<Survey> {
        store.survey(&self.cells, &self.experiment.cell_tables(), folders)
    }
}
