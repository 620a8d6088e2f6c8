//! The plants that one grid can use, each a variant of its study's schema.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use wmsweep_core::schema::{Cell, Declaration, Kind, Omitted, Param, Stages, Unset, Value, Variant, intern};
use wmsweep_core::source::GridSource;
use wmsweep_kernels::{BUILT_IN_PLANTS, Env, Place, Plant};

use super::defaults;
use super::file::{NamedPlant, is_path};
use super::parameters::{self, Binding};
use crate::params::{DECLARATIONS, param, stage};

/// One plant of a grid.
pub struct GridPlant {
    /// The name of a built-in one, or the path of its file as it is written.
    pub name: &'static str,
    /// Its equations.
    pub plant: Arc<Plant>,
    /// Whether some cell of the grid has it.
    pub is_used: bool,
    bindings: Vec<Binding>,
}

/// The built-in plants, then the files that a grid's cells use. A cell's variant is an index into them.
pub struct Plants {
    /// The plants.
    pub all: Vec<GridPlant>,
    /// The parameters that they add to the studies' own.
    pub declarations: Vec<Declaration>,
    /// Every path that the grid gives `env`, with those that no cell has.
    paths: Vec<&'static str>,
}

impl Plants {
    /// The built-in plants, as if a grid used them all.
    pub fn built_in() -> Plants {
        Plants::new(Vec::new(), Vec::new(), |_| true)
    }

    /// Reads the plants of a grid. `columns` are the names that the studies' results have.
    pub fn of_grid(source: &mut GridSource, columns: &[&str]) -> Result<Plants> {
        let env = &DECLARATIONS[param::ENV.index()];
        let mentions = source.mentions(env.name);
        let mut files: Vec<NamedPlant> = Vec::new();
        for mention in mentions.iter().filter(|it| it.is_taken && is_path(&it.text)) {
            if files.iter().all(|known| known.name != mention.text) {
                files.push(NamedPlant::read(source, mention)?);
            }
        }
        // The order of their columns must be the same when the frozen grid is read.
        files.sort_by_key(|file| file.name);
        check_names(&files, columns)?;
        let paths = mentions.iter().filter(|it| is_path(&it.text)).map(|it| intern(&it.text)).collect();
        let is_used = |name: &'static str| {
            mentions.iter().any(|it| it.is_taken && it.text.eq_ignore_ascii_case(name))
                || source.leaves_unset(env.name) && env.unset == Unset::Is(Value::Word(name))
        };
        Ok(Plants::new(files, paths, is_used))
    }

    fn new(files: Vec<NamedPlant>, paths: Vec<&'static str>, is_used: impl Fn(&'static str) -> bool) -> Plants {
        let built_in =
            BUILT_IN_PLANTS.iter().filter_map(|&(name, _)| Some(NamedPlant { name, plant: Plant::named(name)? }));
        let built_in: Vec<_> = built_in.collect();
        // A grid with one built-in plant has the columns of all, and a grid of files alone has those of none.
        let has_built_in = files.is_empty() || built_in.iter().any(|it| is_used(it.name));
        let mut declarations = Vec::new();
        let add = |NamedPlant { name, plant }| {
            let is_declared = has_built_in || plant.built_in.is_none();
            let bindings = if is_declared { parameters::declare(&plant, &mut declarations) } else { Vec::new() };
            GridPlant { name, plant, is_used: is_used(name), bindings }
        };
        let all = built_in.into_iter().chain(files).map(add).collect();
        Plants { all, declarations, paths }
    }

    /// The plants that some cell has.
    pub fn used(&self) -> impl Iterator<Item = &Plant> + Clone {
        self.all.iter().filter(|it| it.is_used).map(|it| &*it.plant)
    }

    /// The declarations of all parameters, each at its index.
    pub fn all_declarations(&self) -> Vec<Declaration> {
        let mut declarations = [&DECLARATIONS[..], &self.declarations].concat();
        if let Kind::Word(words) = &mut declarations[param::ENV.index()].kind {
            words.paths.clone_from(&self.paths);
        }
        declarations
    }

    /// The schema's variant for each plant.
    pub fn variants(&self, declarations: &[Declaration]) -> Result<Vec<Variant>> {
        self.all.iter().map(|plant| plant.variant(declarations)).collect()
    }

    /// A cell together with its plant.
    pub fn with<'a>(&'a self, cell: &'a Cell) -> PlantCell<'a> {
        PlantCell { cell, plant: &self.all[cell.variant()] }
    }
}

/// Refuses a parameter or a metric whose column would have the name of another.
fn check_names(files: &[NamedPlant], columns: &[&str]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let reserved = DECLARATIONS.iter().map(|it| it.name).chain(columns.iter().copied()).map(str::to_owned);
    let reserved: Vec<String> = reserved.chain(parameters::training_names()).collect();
    let built_in = Plants::built_in();
    let plants = || built_in.used().chain(files.iter().map(|file| &*file.plant));
    let is_parameter = |name: &str| plants().flat_map(|plant| &plant.parameters).any(|it| it.name == name);
    let is_metric = |name: &str| plants().flat_map(|plant| &plant.metrics).any(|(metric, _)| metric == name);
    for file in files {
        let refuse = |place: Place, message: String| Err(file.at_fault(&place.error(message)));
        if let Some(taken) = file.plant.parameters.iter().find(|it| reserved.contains(&it.name)) {
            let name = &taken.name;
            return refuse(
                taken.place,
                format!("`{name}` is the name of a study's parameter or column; choose another"),
            );
        }
        for (name, place) in &file.plant.metrics {
            let standard_error = format!("{name}_se");
            let is_taken = |column: &&String| reserved.contains(column) || is_parameter(column);
            let taken = [name, &standard_error].into_iter().find(is_taken);
            if let Some(column) = taken.or(is_metric(&standard_error).then_some(&standard_error)) {
                return refuse(
                    *place,
                    format!("the results have another column `{column}`; give the metric another name"),
                );
            }
        }
    }
    Ok(())
}

impl GridPlant {
    fn variant(&self, declarations: &[Declaration]) -> Result<Variant> {
        let plant = &*self.plant;
        let is_built_in = plant.built_in.is_some();
        let mut variant = Variant::new(self.name, declarations);
        let (of_studies, of_plants) = declarations.split_at(DECLARATIONS.len());
        for declared in of_plants {
            variant[declared.param].applies = false;
        }
        let mut settable: Vec<_> = of_studies.iter().collect();
        for (index, (binding, parameter)) in self.bindings.iter().zip(&plant.parameters).enumerate() {
            let default = Value::Real(parameter.default + 0.0);
            let rule = &mut variant[binding.value];
            rule.applies = true;
            rule.unset = Unset::Is(default);
            rule.omitted = if is_built_in { Omitted::At(default) } else { Omitted::Never };
            rule.feeds = stage::SCENARIO;
            if plant.dynamics_read(index) && binding.in_training.is_none() {
                rule.feeds = rule.feeds.and(stage::MODEL);
            }
            if !is_built_in && plant.reward_read(index) {
                rule.feeds = rule.feeds.and(stage::AGENT);
            }
            if let Some(in_training) = binding.in_training {
                variant[in_training].applies = true;
                if !plant.dynamics_read(index) {
                    variant[in_training].feeds = Stages::NONE;
                }
                settable.push(&declarations[in_training.index()]);
            }
        }
        let named = NamedPlant { name: self.name, plant: Arc::clone(&self.plant) };
        defaults::apply(plant, &settable, &mut variant).map_err(|error| named.at_fault(&error))?;
        if !is_built_in {
            variant[param::ENV].feeds = variant[param::ENV].feeds.and(stage::AGENT);
            variant.fingerprints = vec![
                (Stages::CELL.and(stage::SCENARIO), plant.hash().into()),
                (stage::AGENT, plant.reward_hash().into()),
                (stage::MODEL, plant.dynamics_hash().into()),
            ];
        }
        Ok(variant)
    }
}

/// A cell together with its plant.
#[derive(Clone, Copy)]
pub struct PlantCell<'a> {
    cell: &'a Cell,
    /// Its plant.
    pub plant: &'a GridPlant,
}

impl Deref for PlantCell<'_> {
    type Target = Cell;

    fn deref(&self) -> &Cell {
        self.cell
    }
}

impl<'a> PlantCell<'a> {
    /// Another cell of the same plant.
    pub fn with(self, cell: &'a Cell) -> PlantCell<'a> {
        PlantCell { cell, ..self }
    }

    /// The plant as the cell is simulated in it.
    pub fn env(self) -> Env {
        self.env_from(|binding| binding.value)
    }

    /// The plant as the training and calibration episodes are recorded in it.
    pub fn training_env(self) -> Env {
        self.env_from(|binding| binding.in_training.filter(|&param| self.has(param)).unwrap_or(binding.value))
    }

    fn env_from(self, source: impl Fn(&Binding) -> Param) -> Env {
        let parameters = self.plant.bindings.iter().map(|binding| self.real(source(binding))).collect();
        Env { plant: Arc::clone(&self.plant.plant), parameters }
    }

    /// Why the cell's values make no plant, if they make none.
    pub fn infeasible_plant(self) -> Option<String> {
        let plant = &self.plant.plant;
        // A column that several plants share admits the values of all.
        for (binding, parameter) in self.plant.bindings.iter().zip(&plant.parameters) {
            let mut values = [Some(binding.value), binding.in_training].into_iter().flat_map(|it| self[it?].as_real());
            if values.any(|value| !(parameter.min..=parameter.max).contains(&value)) {
                let range = parameters::range(parameter.min, parameter.max);
                return Some(format!("this plant's `{}` must be {range}", parameter.name));
            }
        }
        // The ranges of a built-in plant hold only values that make one.
        if plant.built_in.is_some() {
            return None;
        }
        let env = self.env();
        env.infeasible().or_else(|| Some(self.training_env()).filter(|it| *it != env)?.infeasible())
    }
}
