//! Which folders of parts can hold the cells of each grid of a folder of grids. The store is read once for all of them,
//! and each grid then reads only its own share.

use std::collections::BTreeSet;

use anyhow::Result;
use tracing::debug;

use crate::experiment::Experiment;
use crate::grid::Expansion;
use crate::id::IdSet;
use crate::plan::Sweep;
use crate::store::{Store, StoreIndex};

/// Where the cells of several grids are stored.
pub struct PartFolders {
    /// The distinct cells of all grids.
    cells: IdSet,
    /// For each grid, the folders that held cells of it before any of the grids ran.
    stored: Vec<Vec<String>>,
    /// The folders that each finished grid wrote to.
    written: Vec<Vec<String>>,
    /// For each cell, the last grid that computed it, as an index into `written`.
    computed_by: Vec<Option<u32>>,
}

impl PartFolders {
    /// Reads the whole store.
    pub fn find(store: &Store, sweeps: &[&Sweep]) -> Result<PartFolders> {
        let folders = store.part_folders()?;
        // A start also looks for its cells with a former default, in order to say so if they are stored that way.
        let with_former_default = |sweep: &&Sweep| {
            let Experiment { grid, numerics } = &*sweep.experiment;
            let may_be_stored = grid.revision_taken().is_some() && !folders.is_empty();
            grid.with_former_default(if may_be_stored { &sweep.cells.points } else { &[] }, numerics)
        };
        let twins: Vec<_> = sweeps.iter().map(with_former_default).collect();
        let cells = sweeps.iter().map(|sweep| &sweep.cells).chain(&twins);
        let cells: IdSet = cells.flat_map(|expansion| expansion.ids.iter().copied()).collect();
        let tables: BTreeSet<_> = sweeps.iter().flat_map(|sweep| sweep.experiment.cell_tables()).collect();
        let stored = store.index(&cells, &Vec::from_iter(tables), folders)?;
        let folders_of = |(sweep, twins): (&&Sweep, &Expansion)| {
            let wanted = numbers(&cells, &sweep.cells).chain(numbers(&cells, twins));
            let mut folders = BTreeSet::new();
            wanted.for_each(|cell| folders.extend(stored.folders_of(cell)));
            folders.into_iter().map(|folder| stored.folders[folder as usize].clone()).collect()
        };
        let folders = sweeps.iter().zip(&twins).map(folders_of).collect();
        Ok(PartFolders { computed_by: vec![None; cells.len()], cells, stored: folders, written: Vec::new() })
    }

    /// Finds the cells of the grid with this `index`.
    pub fn index(&self, store: &Store, index: usize, sweep: &Sweep) -> Result<StoreIndex> {
        let mut writers = BTreeSet::new();
        writers.extend(numbers(&self.cells, &sweep.cells).filter_map(|cell| self.computed_by[cell as usize]));
        let written = writers.into_iter().flat_map(|grid| &self.written[grid as usize]);
        let folders: Vec<_> = self.stored[index].iter().chain(written).cloned().collect();
        debug!("folders of parts to read: {}", folders.len());
        sweep.index_in(store, folders)
    }

    /// The cells that a grid is about to compute, for [`PartFolders::record`].
    pub fn missing(&self, sweep: &Sweep, stored: &StoreIndex) -> Vec<u32> {
        (0..)
            .zip(numbers(&self.cells, &sweep.cells))
            .filter(|&(own, _)| !stored.is_done(own))
            .map(|(_, cell)| cell)
            .collect()
    }

    /// Notes that a grid has written `cells` to `folders`.
    pub fn record(&mut self, cells: &[u32], folders: Vec<String>) {
        for &cell in cells {
            self.computed_by[cell as usize] = Some(self.written.len() as u32);
        }
        self.written.push(folders);
    }
}

/// The number in `union` of each of the `cells` that it was made from.
fn numbers(union: &IdSet, cells: &Expansion) -> impl Iterator<Item = u32> {
    cells.ids.iter().map(|&id| union.find(id).expect("a union holds the cells of its parts"))
}
