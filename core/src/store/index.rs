//! Which cells of a grid the parts hold, and where.
//!
//! A cell can be stored more than once, by versions that had different columns. The parts with the same columns make
//! up a *layer*, and a value is read from the oldest layer that has it, so computing a cell again changes no bit.

use std::path::PathBuf;

use anyhow::Result;
use arrow::datatypes::Field;

use super::parts::{CHUNK, Listing, Width, list_cells, part_path, read_all};
use super::{RESULTS, Store, files};
use crate::id::{Id, IdSet};
use crate::signals;

/// Where a cell is stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Location {
    /// An index into [`StoreIndex::parts`].
    pub part: u32,
    /// The row of that part.
    pub row: u32,
}

const NOWHERE: Location = Location { part: u32::MAX, row: 0 };

/// An intact part that holds some of a grid's cells.
pub(super) struct PartFile {
    /// An index into [`StoreIndex::folders`].
    folder: u32,
    /// The most values that a column has for each cell, on average.
    values_per_cell: usize,
    pub id: Id,
}

/// The cells that are stored with one set of a table's columns.
pub(super) struct Layer {
    columns: Vec<String>,
    /// That of its parts.
    width: Width,
    locations: Vec<Location>,
}

impl Layer {
    pub fn location(&self, cell: u32) -> Option<Location> {
        Some(self.locations[cell as usize]).filter(|&location| location != NOWHERE)
    }

    pub fn has_column(&self, field: &Field) -> bool {
        self.columns.contains(field.name())
    }
}

/// Which cells of a grid the store holds, and where.
pub struct StoreIndex {
    /// The folders that were read.
    pub folders: Vec<String>,
    /// How many parts were read, of this grid or another.
    pub parts_read: usize,
    /// The parts that were found damaged.
    pub damaged: Vec<PathBuf>,
    /// The parts that hold cells of the grid.
    pub(super) parts: Vec<PartFile>,
    root: PathBuf,
    cells: u32,
    /// The layers of the results and of each further table, the oldest first.
    tables: Vec<(&'static str, Vec<Layer>)>,
}

impl Store {
    /// Checks every part in `folders`, and finds the grid's cells and their further `tables` in them.
    pub fn index(&self, cells: &IdSet, tables: &[&'static str], folders: Vec<String>) -> Result<StoreIndex> {
        let root = self.inner("parts");
        let listed: Vec<_> = read_all(folders.len(), &folders, |folder| files::list(&root.join(folder)))?;
        let found = listed.iter().enumerate().flat_map(|(folder, names)| {
            names.iter().filter_map(move |name| Some((folder, name.strip_suffix(".parquet")?.parse::<Id>().ok()?)))
        });
        let found: Vec<_> = found.collect();
        let names: Vec<_> = std::iter::once(RESULTS).chain(tables.iter().copied()).collect();
        let mut stored = StoreIndex {
            folders,
            parts_read: found.len(),
            damaged: Vec::new(),
            parts: Vec::new(),
            root,
            cells: cells.len() as u32,
            tables: names.iter().map(|&name| (name, Vec::new())).collect(),
        };

        for chunk in found.chunks(CHUNK) {
            signals::check()?;
            let read = |&(folder, id): &(usize, Id)| {
                let path = part_path(&stored.root, &stored.folders[folder], id);
                let listing = files::read(&path)?.map(|bytes| list_cells(bytes, id, cells, &names).ok());
                Ok((path, listing))
            };
            for (&(folder, id), read) in chunk.iter().zip(read_all(found.len(), chunk, read)?) {
                match read {
                    (_, Some(Some(listing))) => stored.add(folder as u32, id, listing),
                    (path, Some(None)) => {
                        self.report_damage(&path);
                        stored.damaged.push(path);
                    }
                    // Another run has set it aside since the listing.
                    (_, None) => {}
                }
            }
        }
        stored.tables.iter_mut().for_each(|(_, layers)| layers.sort_by_key(|layer| layer.width));
        Ok(stored)
    }
}

impl StoreIndex {
    fn add(&mut self, folder: u32, id: Id, listing: Listing) {
        let part = self.parts.len() as u32;
        let mut is_useful = false;
        for ((_, layers), columns) in self.tables.iter_mut().zip(listing.columns) {
            let Some(columns) = columns.filter(|_| !listing.cells.is_empty()) else { continue };
            let layer = layers
                .iter()
                .position(|layer| layer.width == listing.width && layer.columns == columns)
                .unwrap_or_else(|| {
                    layers.push(Layer { columns, width: listing.width, locations: vec![NOWHERE; self.cells as usize] });
                    layers.len() - 1
                });
            let locations = &mut layers[layer].locations;
            for &(row, cell) in &listing.cells {
                if locations[cell as usize] == NOWHERE {
                    locations[cell as usize] = Location { part, row };
                    is_useful = true;
                }
            }
        }
        if is_useful {
            self.parts.push(PartFile { folder, id, values_per_cell: listing.values_per_cell });
        }
    }

    pub(super) fn layers(&self, table: &str) -> &[Layer] {
        self.tables.iter().find(|(name, _)| *name == table).map_or(&[], |(_, layers)| layers)
    }

    pub(super) fn path_of(&self, part: &PartFile) -> PathBuf {
        part_path(&self.root, &self.folders[part.folder as usize], part.id)
    }

    /// Whether a cell is stored with all the tables that were asked for.
    pub fn is_done(&self, cell: u32) -> bool {
        self.tables.iter().all(|(_, layers)| oldest(layers, cell).is_some())
    }

    /// Whether a cell's row of the results is stored.
    pub fn has_row(&self, cell: u32) -> bool {
        oldest(self.layers(RESULTS), cell).is_some()
    }

    /// How many cells are not done.
    pub fn missing(&self) -> usize {
        (0..self.cells).filter(|&cell| !self.is_done(cell)).count()
    }

    /// Whether each cell's row is stored, in order.
    pub(super) fn stored_rows(&self) -> impl Iterator<Item = bool> {
        (0..self.cells).map(|cell| self.has_row(cell))
    }

    /// Whether a cell was first stored by a version whose `table` lacked some of `fields`.
    pub fn predates(&self, table: &str, fields: &[Field], cell: u32) -> bool {
        oldest(self.layers(table), cell).is_some_and(|(layer, _)| !fields.iter().all(|field| layer.has_column(field)))
    }

    /// About how many rows a cell has in `table`, at least one.
    pub fn rows_of(&self, table: &str, cell: u32) -> usize {
        let part = oldest(self.layers(table), cell).map(|(_, location)| &self.parts[location.part as usize]);
        part.map_or(1, |part| part.values_per_cell.max(1))
    }

    /// The folders that hold something of a cell.
    pub fn folders_of(&self, cell: u32) -> impl Iterator<Item = u32> {
        let layers = self.tables.iter().flat_map(|(_, layers)| layers);
        layers.filter_map(move |layer| Some(self.parts[layer.location(cell)?.part as usize].folder))
    }
}

fn oldest(layers: &[Layer], cell: u32) -> Option<(&Layer, Location)> {
    layers.iter().find_map(|layer| Some((layer, layer.location(cell)?)))
}
