//! Planning: from a grid to the models to train and the shards of cells that use them.

pub mod estimate;
mod memory;
mod pending;
mod revision;
mod slices;
mod tasks;
mod work;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use tracing::warn;

pub use pending::Pending;
pub use slices::cut_slices;
pub use tasks::{Planned, Sizing, cut_tasks};
pub use work::{ModelWork, Work};

use crate::catalog::Catalog;
use crate::cost::NOMINAL_RATE;
use crate::experiment::Experiment;
use crate::grid::{Expansion, GridFile};
use crate::store::{Run, Store, StoreIndex};

/// Seconds of one cell, at the nominal rate, that are worth a warning.
const LONG_CELL: f64 = 120.0;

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
    pub fn of(run: &Run, catalog: &dyn Catalog) -> Result<Sweep> {
        Ok(Sweep::new(Experiment::thaw(&run.frozen, catalog)?))
    }

    /// Warns if a pending cell takes longer than a kill should cost, since a cell is stored only when it is whole.
    pub fn warn_of_long_cell(&self, pending: &Pending) {
        let costs = pending.cells.iter().map(|&cell| (self.work.cost_after(None, cell) / NOMINAL_RATE, cell));
        if let Some((seconds, cell)) =
            costs.filter(|&(seconds, _)| seconds > LONG_CELL).max_by(|a, b| a.0.total_cmp(&b.0))
        {
            warn!(
                "one cell ({}) takes a core or GPU up to {:.0} minutes, and starts afresh after a stop or a time limit; \
                 to be safer, {}",
                self.experiment.grid.describe(self.cells.points[cell as usize]),
                seconds / 60.0,
                self.experiment.grid.study.advice_on_size()
            );
        }
    }

    /// Finds its cells among all of the store's parts.
    pub fn index(&self, store: &Store) -> Result<StoreIndex> {
        self.index_in(store, store.part_folders()?)
    }

    /// Finds its cells among the parts in `folders`.
    pub fn index_in(&self, store: &Store, folders: Vec<String>) -> Result<StoreIndex> {
        store.index(&self.cells.ids, &self.experiment.cell_tables(), folders)
    }
}
