//! A grid's exclusions, indexed by value, so that a cell is held against the few that can match it.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use super::axis::{Axes, Axis};
use crate::schema::{Cell, Param, Value};

/// The entries that the index may have in all, which bounds its memory.
const ENTRIES: usize = 1 << 21;
/// An exclusion may always have so many, and a grid with fewer exclusions than this gains nothing from more.
const FEW: usize = 64;

/// The `[[exclude]]` tables of a grid.
pub struct Exclusions {
    tables: Vec<Axes>,
    /// The distinct sets of parameters that tables are indexed by.
    key_sets: BTreeSet<Vec<Param>>,
    /// The tables that hold a combination of values, by the sum of those values' hashes.
    index: HashMap<u64, Vec<u32>>,
    hasher: RandomState,
}

impl Exclusions {
    /// Indexes each table by every combination of its shortest axes, as far as its share of the index goes.
    pub fn new(tables: Vec<Axes>, points: u32) -> Exclusions {
        let share = (ENTRIES.min(points as usize) / tables.len().max(FEW)).max(FEW);
        let mut exclusions = Exclusions {
            tables: Vec::new(),
            key_sets: BTreeSet::new(),
            index: HashMap::new(),
            hasher: RandomState::new(),
        };
        for (number, table) in (0..).zip(&tables) {
            let mut axes: Vec<(&Param, &Axis)> = table.iter().collect();
            axes.sort_by_key(|(_, axis)| axis.size());
            let mut keys = Vec::new();
            let mut sums = vec![0u64];
            for (&param, axis) in axes {
                if sums.len() * axis.size() > share {
                    break;
                }
                let hashes = axis.values().map(|value| exclusions.hash(param, value));
                sums = hashes.flat_map(|hash| sums.iter().map(move |sum| sum.wrapping_add(hash))).collect();
                keys.push(param);
            }
            keys.sort_unstable();
            exclusions.key_sets.insert(keys);
            sums.into_iter().for_each(|sum| exclusions.index.entry(sum).or_default().push(number));
        }
        Exclusions { tables, ..exclusions }
    }

    fn hash(&self, param: Param, value: Value) -> u64 {
        self.hasher.hash_one((param, value))
    }

    /// The tables as they were given.
    pub fn tables(&self) -> &[Axes] {
        &self.tables
    }

    /// Whether some table matches `cell` in all its keys.
    pub fn drops(&self, cell: &Cell) -> bool {
        let sum = |keys: &Vec<Param>| keys.iter().map(|&key| self.hash(key, cell[key])).fold(0, u64::wrapping_add);
        let mut candidates = self.key_sets.iter().filter_map(|keys| self.index.get(&sum(keys))).flatten();
        candidates.any(|&number| self.tables[number as usize].iter().all(|(&param, axis)| axis.contains(cell[param])))
    }
}
