//! An experiment: a grid, and what computes its numbers.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::catalog::Catalog;
use crate::cost::{BatchLimits, CellCost};
use crate::grid::Grid;
use crate::id::Id;
use crate::identity::Numerics;
use crate::machine::NodeShare;
use crate::placement::Device;
use crate::schema::{Cell, Stages};
use crate::store::{FORMAT, Frozen, Run};
use crate::study::{Evaluator, TRAINING};

/// Enough to name and to compute any cell of a grid.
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
    /// The experiment that was frozen.
    pub fn thaw(frozen: &Frozen, catalog: &dyn Catalog) -> Result<Experiment> {
        let unreadable = || format!("cannot read the frozen grid of `{}`", frozen.name);
        let grid = Grid::thaw(&frozen.grid, catalog).with_context(unreadable)?;
        Ok(Experiment { grid, numerics: frozen.numerics.clone() })
    }

    /// The experiment as a run of this name.
    pub fn freeze(&self, name: String) -> Frozen {
        Frozen { format: FORMAT, name, numerics: self.numerics.clone(), grid: self.grid.freeze() }
    }

    /// The command that does what is missing of `run`, which this experiment was thawed from.
    pub fn continuing_command(&self, run: &Run) -> String {
        // The recorded command reads the grid file again, which would now give other cells.
        let setting = self.grid.released_default().map_or(String::new(), |setting| format!(" --set {setting}"));
        format!("{}{setting}", run.manifest.command)
    }

    /// A cell's identity.
    pub fn cell_id(&self, cell: &Cell) -> Id {
        self.numerics.cell_id(self.grid.schema(), cell)
    }

    /// What a cell takes.
    pub fn cost(&self, cell: &Cell) -> CellCost {
        self.grid.study.cost(cell, &self.numerics, &self.grid.tables)
    }

    /// What a cell with this cost shares with others.
    pub fn group_key(&self, cell: &Cell, cost: &CellCost) -> GroupKey {
        let stages_id = || self.numerics.stage_id("stages", cost.stages, self.grid.schema(), cell);
        let stages = (cost.stages != Stages::NONE).then(stages_id);
        GroupKey { model: cost.model().map(|need| need.artifact.id), stages }
    }

    /// How to cut work for its back end, before that is opened.
    pub fn batch_limits(&self) -> BatchLimits {
        self.grid.study.batch_limits(&self.numerics)
    }

    /// Makes its study ready to compute on `device`.
    pub fn open(&self, device: Device, share: NodeShare) -> Result<Arc<dyn Evaluator>> {
        Arc::clone(&self.grid.study).open(&self.numerics, device, share)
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
