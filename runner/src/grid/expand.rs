//! Expansion: which points are rows, and which rows are one cell. It keeps about 40 bytes a cell.

use std::collections::HashSet;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;

use super::Grid;
use crate::identity::{Id, Numerics};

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
    pub ids: Vec<Id>,
    /// Each cell's first point.
    pub points: Vec<u32>,
    index: HashTable<u32>,
}

impl Expansion {
    /// Applies the exclusions and collapses the duplicates.
    pub fn new(grid: &Grid, numerics: &Numerics) -> Expansion {
        let identify = |point| Some((point, numerics.cell_id(grid.study.name(), &grid.included_cell(point)?)));
        Expansion::of(grid, grid.points(), identify)
    }

    /// The points and identities that `identify` gives for the numbers below `count`.
    pub(super) fn of(grid: &Grid, count: u32, identify: impl Fn(u32) -> Option<(u32, Id)> + Sync) -> Expansion {
        let (mut rows, mut ids, mut points) = (Vec::new(), Vec::<Id>::new(), Vec::new());
        let mut index = HashTable::with_capacity(count as usize);
        let mut further_rows = HashSet::new();
        for start in (0..count).step_by(CHUNK as usize) {
            let chunk = start..count.min(start + CHUNK);
            for (point, id) in chunk.into_par_iter().with_min_len(256).filter_map(&identify).collect::<Vec<_>>() {
                let id_of = |cell: &u32| ids[*cell as usize];
                match index.entry(id.hash64(), |cell| id_of(cell) == id, |cell| id_of(cell).hash64()) {
                    Entry::Vacant(entry) => {
                        rows.push(Row { point, cell: *entry.insert(ids.len() as u32).get() });
                        ids.push(id);
                        points.push(point);
                    }
                    Entry::Occupied(entry) => {
                        let (cell, arm) = (*entry.get(), grid.arm_name(point));
                        if arm != grid.arm_name(points[cell as usize]) && further_rows.insert((arm, cell)) {
                            rows.push(Row { point, cell });
                        }
                    }
                }
            }
        }
        Expansion { rows, ids, points, index }
    }

    /// The distinct cells of several grids, with which to search a store once for all of them. It has no rows or points.
    pub fn union<'a>(expansions: impl IntoIterator<Item = &'a Expansion>) -> Expansion {
        let mut ids = Vec::<Id>::new();
        let mut index = HashTable::new();
        for &id in expansions.into_iter().flat_map(|expansion| &expansion.ids) {
            let id_of = |cell: &u32| ids[*cell as usize];
            if let Entry::Vacant(entry) =
                index.entry(id.hash64(), |cell| id_of(cell) == id, |cell| id_of(cell).hash64())
            {
                entry.insert(ids.len() as u32);
                ids.push(id);
            }
        }
        Expansion { rows: Vec::new(), ids, points: Vec::new(), index }
    }

    /// The cell with this identity, if the grid has it.
    pub fn find(&self, id: Id) -> Option<u32> {
        self.index.find(id.hash64(), |&cell| self.ids[cell as usize] == id).copied()
    }
}
