//! Grids: the cells that a user asks for.
//!
//! A grid is a union of arms, each the product of its axes. A *point* is a position in those products, so any cell
//! can be rebuilt from one `u32` and no list of cells is ever kept.

mod arm;
mod axis;
mod check;
mod exclusions;
mod expand;
mod file;
mod folder;
mod parse;
mod revision;

use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

pub use expand::{Expansion, Row};
pub use file::GridFile;
pub use folder::{Member, members};
pub use parse::OPTION_KEYS;

use self::arm::Arm;
use self::axis::{Axes, Axis};
use self::exclusions::Exclusions;
use crate::schema::{Cell, Param, Schema, Unset, Value};
use crate::source::Files;
use crate::study::Study;

/// A checked grid, with `[grid]` and `--set` merged into every arm.
pub struct Grid {
    /// What is computed for each cell.
    pub study: Arc<dyn Study>,
    /// The tables asked for beside the results.
    pub tables: Vec<&'static str>,
    /// The files that it names.
    pub files: Files,
    arms: Vec<Arm>,
    exclusions: Exclusions,
}

impl Grid {
    /// The study's parameters.
    pub fn schema(&self) -> &Schema {
        self.study.schema()
    }

    /// How many points there are, before exclusions and duplicates.
    pub fn points(&self) -> u32 {
        self.arms.last().map_or(0, |arm| arm.end)
    }

    /// Whether it has an `[[exclude]]`.
    pub fn has_exclusions(&self) -> bool {
        !self.exclusions.tables().is_empty()
    }

    fn arm_index(&self, point: u32) -> usize {
        self.arms.partition_point(|arm| arm.end <= point)
    }

    /// The name of the arm that `point` lies in.
    pub fn arm_name(&self, point: u32) -> Option<&str> {
        self.arms[self.arm_index(point)].name.as_deref()
    }

    /// Whether rows have an `arm` column.
    pub fn has_named_arms(&self) -> bool {
        self.arms.iter().any(|arm| arm.name.is_some())
    }

    /// The cell at `point`, excluded or not.
    pub fn cell(&self, point: u32) -> Cell {
        self.without_unused(self.full_cell(point))
    }

    /// The cell at `point`, unless it is excluded.
    fn included_cell(&self, point: u32) -> Option<Cell> {
        let cell = self.full_cell(point);
        (!self.exclusions.drops(&cell)).then(|| self.without_unused(cell))
    }

    fn full_cell(&self, point: u32) -> Cell {
        let index = self.arm_index(point);
        let start = index.checked_sub(1).map_or(0, |before| self.arms[before].end);
        let mut cell = self.arms[index].cell(self.schema(), (point - start) as usize);
        self.study.complete(&mut cell);
        cell
    }

    fn without_unused(&self, mut cell: Cell) -> Cell {
        let schema = self.schema();
        let variant = &schema.variants[cell.variant()];
        for &param in schema.parameters() {
            if !variant[param].applies || schema[param].used.is_some_and(|used| !(used.holds)(&cell)) {
                cell[param] = Value::Null;
            }
        }
        cell
    }

    /// The path as written of the file that `value` stands for.
    pub fn file_label(&self, value: Value) -> Option<&str> {
        if let Value::File(id) = value { self.files.label(id) } else { None }
    }

    /// Whether some arm sets `param`.
    pub fn sets(&self, param: Param) -> bool {
        self.arms.iter().any(|arm| arm.axes.contains_key(&param))
    }

    /// The parameters that are set to more than one value, in declared order, each with about how many it takes.
    pub fn varying(&self) -> Vec<(Param, usize)> {
        const COMPARED: usize = 100;
        let values = |param: Param| {
            let default = match self.schema()[param].unset {
                Unset::Is(default) => default,
                Unset::AtMost(..) | Unset::Follows(_) | Unset::Absent => Value::Null,
            };
            let mut seen = Vec::new();
            let mut further = 0;
            for arm in &self.arms {
                let size = arm.axes.get(&param).map_or(1, Axis::size);
                for index in 0..size.min(COMPARED) {
                    let value = arm.axes.get(&param).map_or(default, |axis| axis.get(index));
                    if seen.len() < COMPARED && !seen.contains(&value) {
                        seen.push(value);
                    }
                }
                further = further.max(size.saturating_sub(COMPARED));
            }
            (param, seen.len() + further)
        };
        self.schema().parameters().iter().copied().map(values).filter(|&(_, values)| values > 1).collect()
    }

    /// The parameters that this grid never sets and whose columns follow from another's, with that other: they mirror
    /// it, are solved from it, or have a default or a use that it decides.
    pub fn followers(&self) -> impl Iterator<Item = (Param, Param)> {
        let schema = self.schema();
        schema.parameters().iter().filter(|&&param| !self.sets(param)).filter_map(|&param| {
            let declared = &schema[param];
            let selector = schema.selector.filter(|_| schema.depends_on_variant(param));
            let revision = self.revision_taken().filter(|revision| revision.param == param);
            let triggers = revision.into_iter().flat_map(|revision| revision.triggers).map(|&(trigger, _)| trigger);
            let conditions = declared.used.into_iter().flat_map(|used| used.on).copied();
            let mut deciding = declared.alternative.into_iter().chain(selector).chain(triggers).chain(conditions);
            let source = schema.source(param).or_else(|| deciding.find(|&other| self.sets(other)));
            source.map(|source| (param, source))
        })
    }

    /// The cell at `point` in a few words, for messages.
    pub fn describe(&self, point: u32) -> String {
        let cell = self.cell(point);
        let settings = self.varying().into_iter().filter(|&(param, _)| cell.has(param));
        let settings =
            settings.map(|(param, _)| format!("{}={}", self.schema()[param].name, self.study.shown(&cell, param)));
        let text = settings.collect::<Vec<_>>().join(" ");
        if text.is_empty() { "the only cell".to_owned() } else { text }
    }

    /// The grid as a document that needs no other file. [`Grid::thaw`] reads it back.
    pub fn freeze(&self) -> Json {
        let table = |axes: &Axes| -> Map<String, Json> {
            let label = |value| self.file_label(value).into();
            axes.iter().map(|(&param, axis)| (self.schema()[param].name.to_owned(), axis.to_json(label))).collect()
        };
        let arms = self.arms.iter().map(|arm| {
            let name = arm.name.iter().map(|name| ("name".to_owned(), name.as_str().into()));
            let mark = revision::frozen_mark(self.schema()).filter(|_| arm.takes_revision);
            name.chain(table(&arm.axes)).chain(mark).collect()
        });
        json!({
            "study": self.schema().study,
            "arm": arms.collect::<Vec<Map<_, _>>>(),
            "exclude": self.exclusions.tables().iter().map(table).collect::<Vec<_>>(),
            "tables": self.tables,
            "files": self.files.records,
        })
    }
}
