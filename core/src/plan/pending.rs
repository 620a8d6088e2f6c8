//! What the store lacks of a sweep.

use std::ops::Range;

use anyhow::Result;
use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field};
use rayon::prelude::*;

use super::Sweep;
use crate::store::{Artifact, RESULTS, ROW_GROUP, Store, StoreIndex};
use crate::study::{INFEASIBLE, STATUS};

/// What is still to do, in the order of work.
pub struct Pending {
    /// The models that the store lacks, as ascending indices into [`Work::models`](super::Work::models).
    pub models: Vec<u32>,
    /// The cells that it lacks.
    pub cells: Vec<u32>,
    /// The [`Sweep::admitted`] points among those cells.
    pub admitted: Vec<u32>,
}

impl Pending {
    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.models.is_empty() && self.cells.is_empty()
    }
}

impl Sweep {
    /// The whole order of work.
    pub fn all(&self) -> Range<usize> {
        0..self.work.order.len()
    }

    /// The artifacts that a cell rests on.
    pub fn artifacts_of(&self, cell: u32) -> Vec<Artifact> {
        // Few grids have any but models, and those are known without building the cell.
        if self.work.on_demand.is_empty() {
            return self.work.group_of(cell).model_id.map(Artifact::model).into_iter().collect();
        }
        let cost = self.experiment.cost(&self.experiment.grid.cell(self.cells.points[cell as usize]));
        cost.needs.iter().map(|need| need.artifact).collect()
    }

    /// What the store lacks of a stretch of the order of work. Every model in it is checked, used or not.
    pub fn pending(&self, store: &Store, stored: &StoreIndex, stretch: Range<usize>) -> Result<Pending> {
        let cells = &self.work.order[stretch];
        let mut models: Vec<_> = cells.iter().filter_map(|&cell| self.work.model_of(cell)).collect();
        models.dedup();
        let lacks = |&model: &u32| {
            let stored = store.has_model(self.work.models[model as usize].id, self.experiment.wants_losses())?;
            Ok((!stored).then_some(model))
        };
        let models = models.par_iter().map(lacks).filter_map(Result::transpose).collect::<Result<_>>()?;
        let cells: Vec<_> = cells.iter().copied().filter(|&cell| !stored.is_done(cell)).collect();
        Ok(Pending { models, admitted: self.admitted(stored, &cells)?, cells })
    }

    /// The ascending grid points of those of `cells` that have a feasible row already. Computing them again must not
    /// refuse them.
    pub fn admitted(&self, stored: &StoreIndex, cells: &[u32]) -> Result<Vec<u32>> {
        let with_row: Vec<_> = cells.iter().copied().filter(|&cell| stored.has_row(cell)).collect();
        let mut points = Vec::new();
        for window in with_row.chunks(ROW_GROUP) {
            let rows = stored.gather(RESULTS, &[Field::new(STATUS, DataType::Utf8, true)], window)?;
            let statuses = window.iter().zip(rows.columns[0].as_string::<i32>());
            let feasible = statuses.filter(|&(_, status)| status != Some(INFEASIBLE));
            points.extend(feasible.map(|(&cell, _)| self.cells.points[cell as usize]));
        }
        points.sort_unstable();
        Ok(points)
    }
}
