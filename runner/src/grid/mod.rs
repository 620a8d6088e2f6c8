//! Grids: the cells that a user asks for.
//!
//! A grid is a union of arms, each the product of its axes. A *point* is a position in those products, so any cell
//! can be rebuilt from one `u32` and no list of cells is ever kept.

mod axis;
mod check;
mod clock;
pub(crate) mod document;
mod exclusions;
mod expand;
mod file;
mod folder;
mod parse;
mod weights;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

pub use axis::Axis;
pub use expand::{Expansion, Row};
pub use file::GridFile;
pub use folder::{Member, members};
pub use weights::WeightsSource;

use self::exclusions::Exclusions;
use crate::identity::Id;
use crate::params::Facts;
use crate::params::{Cell, Param, Unset, Value};
use crate::studies::Study;

/// The most cells that a grid may have, counted before exclusions.
pub const MAX_CELLS: u64 = 100_000_000;

/// A checked grid, with `[grid]` and `--set` merged into every arm.
pub struct Grid {
    /// What is computed for each cell.
    pub study: &'static dyn Study,
    /// The tables asked for beside the results.
    pub tables: Vec<&'static str>,
    /// The weights files that it names, by the path as written.
    pub files: BTreeMap<String, WeightsFile>,
    arms: Vec<Arm>,
    exclusions: Exclusions,
    parameters: Vec<Param>,
}

type Axes = BTreeMap<Param, Axis>;
type PlantDefault = fn(&Facts) -> Value;

struct Arm {
    name: Option<String>,
    axes: Axes,
    /// The defaults and the fixed values.
    base: Cell,
    /// The parameters that have their plant's default in this arm.
    by_plant: Vec<(Param, PlantDefault)>,
    /// The parameters that follow another one in this arm, with their source.
    followers: Vec<(Param, Param)>,
    /// Whether it has cells with bursts that are on the step clock by default.
    step_clock_with_bursts: bool,
    /// The first point after this arm.
    end: u32,
}

/// What a grid needs to know of a weights file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WeightsFile {
    /// The hash of its bytes.
    pub id: Id,
    /// Whether the model is Gaussian.
    pub gaussian: bool,
    /// The components of its observations and of its actions.
    pub components: [usize; 2],
    /// The model's `hidden`.
    pub hidden: i64,
    /// The model's `latent`.
    pub latent: i64,
}

impl Grid {
    /// The study's parameters, in declared order.
    pub fn parameters(&self) -> &[Param] {
        &self.parameters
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
        let arm = &self.arms[index];
        let mut rest = (point - index.checked_sub(1).map_or(0, |before| self.arms[before].end)) as usize;
        let mut cell = arm.base.clone();
        for (&param, axis) in arm.axes.iter().rev().filter(|(_, axis)| axis.size() > 1) {
            cell[param] = axis.get(rest % axis.size());
            rest /= axis.size();
        }
        let plant = cell.plant();
        for &(param, default) in &arm.by_plant {
            cell[param] = default(plant);
        }
        for &(param, source) in &arm.followers {
            cell[param] = cell[source];
        }
        if let Unset::ByBursts { with, .. } = Param::ChannelClock.declaration().unset
            && arm.step_clock_with_bursts
            && clock::has_bursts(&cell)
        {
            cell[Param::ChannelClock] = with;
        }
        if let Some((_, file)) = self.file(cell[Param::Weights]) {
            cell[Param::Model] = Value::Word(if file.gaussian { "gaussian" } else { "mlp" });
            cell[Param::Hidden] = Value::Int(file.hidden);
            cell[Param::Latent] = Value::Int(file.latent);
        }
        cell
    }

    fn without_unused(&self, mut cell: Cell) -> Cell {
        for &param in &self.parameters {
            if param.declaration().used.is_some_and(|used| !(used.holds)(&cell)) {
                cell[param] = Value::Null;
            }
        }
        cell
    }

    /// The path as written and the description of the file that `value` stands for.
    pub fn file(&self, value: Value) -> Option<(&str, &WeightsFile)> {
        let Value::File(id) = value else { return None };
        self.files.iter().find(|(_, file)| file.id == id).map(|(label, file)| (label.as_str(), file))
    }

    /// Whether some arm sets `param`.
    pub fn sets(&self, param: Param) -> bool {
        self.arms.iter().any(|arm| arm.axes.contains_key(&param))
    }

    /// Whether `param` is this word in some arm.
    pub fn has_word(&self, param: Param, word: &'static str) -> bool {
        let word = Value::Word(word);
        self.arms.iter().any(|arm| arm.axes.get(&param).map_or(arm.base[param] == word, |axis| axis.contains(word)))
    }

    /// The plants that some arm names.
    pub fn plants(&self) -> Vec<&'static Facts> {
        Facts::all().iter().filter(|plant| self.has_word(Param::Env, plant.name)).collect()
    }

    /// The parameters that are set to more than one value, in declared order, each with about how many it takes.
    pub fn varying(&self) -> Vec<(Param, usize)> {
        const COMPARED: usize = 100;
        let values = |param: Param| {
            let (mut seen, mut further) = (Vec::new(), 0);
            for arm in &self.arms {
                let size = arm.axes.get(&param).map_or(1, Axis::size);
                for index in 0..size.min(COMPARED) {
                    let value = arm.axes.get(&param).map_or(arm.base[param], |axis| axis.get(index));
                    if seen.len() < COMPARED && !seen.contains(&value) {
                        seen.push(value);
                    }
                }
                further = further.max(size.saturating_sub(COMPARED));
            }
            (param, seen.len() + further)
        };
        self.parameters.iter().copied().map(values).filter(|&(_, values)| values > 1).collect()
    }

    /// The parameters that this grid never sets and whose columns follow from another's, with that other: they mirror
    /// it, are solved from it, or have a default or a use that it decides.
    pub fn followers(&self) -> impl Iterator<Item = (Param, Param)> {
        self.parameters.iter().filter(|&&param| !self.sets(param)).filter_map(|&param| {
            let declared = param.declaration();
            let given = declared.alternative.map(|other| other.given);
            let by_plant = matches!(declared.unset, Unset::ByPlant(_)).then_some(Param::Env);
            let by_bursts = matches!(declared.unset, Unset::ByBursts { .. }) && self.defaults_to_step_clock();
            let bursts = if by_bursts { &[Param::BurstFactor, Param::BurstLen][..] } else { &[] };
            let mut deciding =
                given.iter().chain(&by_plant).chain(bursts).chain(declared.used.map_or(&[][..], |used| used.on));
            let source =
                parse::source(self.study, param).or_else(|| deciding.find(|&&other| self.sets(other)).copied());
            source.map(|source| (param, source))
        })
    }

    /// The cell at `point` in a few words, for messages.
    pub fn describe(&self, point: u32) -> String {
        let cell = self.cell(point);
        let settings = self.varying().into_iter().filter(|&(param, _)| cell.has(param));
        let settings = settings.map(|(param, _)| format!("{}={}", param.name(), cell[param]));
        let text = settings.collect::<Vec<_>>().join(" ");
        if text.is_empty() { "the only cell".to_owned() } else { text }
    }

    /// The grid as a document that needs no other file. [`Grid::thaw`] reads it back.
    pub fn freeze(&self) -> Json {
        let table = |axes: &Axes| -> Map<String, Json> {
            let label = |value| self.file(value).map(|(label, _)| label).into();
            axes.iter().map(|(param, axis)| (param.name().to_owned(), axis.to_json(label))).collect()
        };
        let arms = self.arms.iter().map(|arm| {
            let name = arm.name.iter().map(|name| ("name".to_owned(), name.as_str().into()));
            let clock =
                arm.step_clock_with_bursts.then(|| (Param::ChannelClock.name().to_owned(), clock::frozen_default()));
            name.chain(table(&arm.axes)).chain(clock).collect()
        });
        json!({
            "study": self.study.name(),
            "arm": arms.collect::<Vec<Map<_, _>>>(),
            "exclude": self.exclusions.tables().iter().map(table).collect::<Vec<_>>(),
            "tables": self.tables,
            "files": self.files,
        })
    }
}
