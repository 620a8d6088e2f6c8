//! Expansion: which points are rows, and which rows are one cell. It keeps about 40 bytes a cell.

use std::collections::HashSet;

use rayon::prelude::*;

use super::Grid;
use crate::id::{Id, IdSet};
use crate::identity::Numerics;

/// Points identified in parallel before they are merged in order.
const CHUNK: u32 = 1 << 16;

/// One row of the results.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Where it lies in the grid.
    pub point: u32,
    /// Which distinct cell it shows.
    pub cell: u32,
}

/// A grid's rows and its distinct cells, both in grid order.
pub struct Expansion {
    /// The rows. A cell has one in each differently named arm that holds it.
    pub rows: Vec<Row>,
    /// Each cell's identity.
    pub ids: IdSet,
    /// Each cell's first point.
    pub points: Vec<u32>,
}

impl Expansion {
    /// Applies the exclusions and collapses the duplicates.
    pub fn new(grid: &Grid, numerics: &Numerics) -> Expansion {
        let identify = |point| Some((point, numerics.cell_id(grid.schema(), &grid.included_cell(point)?)));
        Expansion::of(grid, grid.points(), identify)
    }

    /// The points and identities that `identify` gives for the numbers below `count`.
    pub(super) fn of(grid: &Grid, count: u32, identify: impl Fn(u32) -> Option<(u32, Id)> + Sync) -> Expansion {
        let mut rows = Vec::new();
        let mut ids = IdSet::with_capacity(count as usize);
        let mut points = Vec::new();
        let mut further_rows = HashSet::new();
        for start in (0..count).step_by(CHUNK as usize) {
            let chunk = start..count.min(start + CHUNK);
            for (point, id) in chunk.into_par_iter().with_min_len(256).filter_map(&identify).collect::<Vec<_>>() {
                let cell = ids.insert(id);
                let Some(&first) = points.get(cell as usize) else {
                    rows.push(Row { point, cell });
                    points.push(point);
                    continue;
                };
                let arm = grid.arm_name(point);
                if arm != grid.arm_name(first) && further_rows.insert((arm, cell)) {
                    rows.push(Row { point, cell });
                }
            }
        }
        Expansion { rows, ids, points }
    }
}
