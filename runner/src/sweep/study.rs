//! What the studies of plants have in common, as long as no device is needed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use wmsweep_analysis::conventions::{Conventions, Role};
use wmsweep_core::cost::{BatchLimits, CellCost, TrainingCost};
use wmsweep_core::identity::Numerics;
use wmsweep_core::machine::NodeShare;
use wmsweep_core::placement::Device;
use wmsweep_core::schema::{Cell, Declaration, Derivation, Heading, Param, Schema, Value, intern};
use wmsweep_core::source::GridSource;
use wmsweep_core::store::Store;
use wmsweep_core::study::{Evaluator, Study};
use wmsweep_kernels::{Context, Stop};

use super::evaluator::{EngineEvaluator, Setup};
use super::{conventions, rules};
use crate::backend::{self, Backend};
use crate::params::{STEP_CLOCK_WITH_BURSTS, param};
use crate::plants::Plants;
use crate::specs;
use crate::stages::{self, Naming, agents, models};
use crate::studies::{self, Simulation};
use crate::weights::WeightsFiles;

/// The names that the core gives columns of its own, or keys of an arm.
const CORE_NAMES: [&str; 5] = ["arm", "name", "cell_id", "model_id", "backend"];

/// A study with the plants and the weights files of one grid.
pub struct PlantStudy {
    setup: Arc<Setup>,
    weights: WeightsFiles,
}

impl PlantStudy {
    /// The study with all built-in plants, as the reference page shows it.
    pub fn with_built_in_plants(simulation: &'static dyn Simulation) -> PlantStudy {
        PlantStudy::new(simulation, Plants::built_in()).expect("the built-in plants are valid")
    }

    /// Reads the files that a grid names.
    pub fn for_grid(simulation: &'static dyn Simulation, source: &mut GridSource) -> Result<PlantStudy> {
        // A plant's names must suit every study, so that its file can go from one grid to another.
        let built_in = Plants::built_in();
        let names = |study: &&dyn Simulation| {
            let tables = study.cell_tables(&built_in).into_iter().map(|(table, _)| table);
            study.outcome(&built_in).into_iter().map(|heading| heading.name).chain(tables)
        };
        let columns: Vec<_> = studies::ALL.iter().flat_map(names).chain(CORE_NAMES).collect();
        let mut study = PlantStudy::new(simulation, Plants::of_grid(source, &columns)?)?;
        if study.schema().uses(param::WEIGHTS) {
            study.weights = WeightsFiles::of_grid(source)?;
        }
        Ok(study)
    }

    /// What its columns mean to an analysis: its own, and those that it shares with other studies.
    pub(super) fn all_conventions(&self) -> Conventions {
        self.setup.simulation.conventions(&self.setup.plants).and(conventions::shared(self))
    }

    fn new(simulation: &'static dyn Simulation, plants: Plants) -> Result<PlantStudy> {
        let declarations = plants.all_declarations();
        let variants = plants.variants(&declarations)?;
        let is_used = |param: Param| simulation.uses(&declarations[param.index()]);
        // A plant's parameters matter where episodes are simulated, and their training values where models are trained.
        let uses = |declared: &Declaration| match plants.declarations.iter().any(|it| it.param == declared.param) {
            true if declared.used.is_some() => is_used(param::MODEL),
            true => is_used(param::SEED),
            false => is_used(declared.param),
        };
        let mut schema = Schema::new(simulation.name(), declarations.clone(), uses);
        schema.selector = Some(param::ENV);
        schema.variants = variants;
        schema.revision = Some(STEP_CLOCK_WITH_BURSTS).filter(|revision| schema.uses(revision.param));
        Ok(PlantStudy { setup: Arc::new(Setup { simulation, schema, plants }), weights: WeightsFiles::default() })
    }
}

impl Study for PlantStudy {
    fn schema(&self) -> &Schema {
        &self.setup.schema
    }

    fn complete(&self, cell: &mut Cell) {
        self.weights.complete(cell);
    }

    fn shown(&self, cell: &Cell, param: Param) -> Value {
        specs::shown(self.setup.plants.with(cell), param)
    }

    fn check(&self, cell: &Cell, numerics: &Numerics) -> Result<()> {
        let cell = self.setup.plants.with(cell);
        let plant = &cell.plant.plant;
        self.weights.check(&cell, cell.plant.name, [plant.states.len(), plant.inputs.len()])?;
        self.setup.simulation.check(cell)?;
        rules::check(cell, backend::hardware(numerics))
    }

    fn admit(&self, cell: &mut Cell) {
        if cell.has(param::TRUST_WEIGHTS) {
            cell[param::TRUST_WEIGHTS] = Value::Flag(true);
        }
    }

    fn outcome(&self) -> Vec<Heading> {
        self.setup.simulation.outcome(&self.setup.plants)
    }

    fn cell_tables(&self) -> Vec<(&'static str, Vec<Heading>)> {
        self.setup.simulation.cell_tables(&self.setup.plants)
    }

    fn has_column(&self, variant: usize, table: &str, column: &str) -> bool {
        let Setup { simulation, plants, .. } = &*self.setup;
        let holds_it = |headings: Vec<Heading>| headings.iter().any(|heading| heading.name == column);
        holds_it(simulation.plant_columns(&plants.all[variant].plant, table))
            || !holds_it(simulation.added_columns(plants, table))
    }

    fn derivations(&self) -> &'static [Derivation] {
        self.setup.simulation.derivations()
    }

    fn headline(&self) -> &'static str {
        intern(
            self.setup
                .simulation
                .conventions(&self.setup.plants)
                .columns(&Role::Headline)
                .next()
                .expect("a study has a headline"),
        )
    }

    fn conventions(&self) -> serde_json::Value {
        serde_json::json!(self.all_conventions())
    }

    fn has_models(&self) -> bool {
        self.schema().uses(param::MODEL)
    }

    fn cost(&self, cell: &Cell, numerics: &Numerics, tables: &[&'static str]) -> CellCost {
        let cell = self.setup.plants.with(cell);
        let (inputs, cost) = self.setup.simulation.cost(cell, tables, backend::hardware(numerics));
        CellCost { needs: stages::needs(cell, inputs, Naming { schema: self.schema(), numerics }), ..cost }
    }

    fn advice_on_size(&self) -> &'static str {
        "lower `episodes`, `steps` or the amount of training data and use more seeds instead"
    }

    fn training_cost(&self, cell: &Cell, numerics: &Numerics) -> TrainingCost {
        let training = specs::training(self.setup.plants.with(cell));
        let hardware = backend::hardware(numerics);
        TrainingCost {
            work: hardware.training_cost(&training),
            bytes: hardware.training_memory(&training),
            class: BuildHasherDefault::<DefaultHasher>::default().hash_one(training.stack_key()),
        }
    }

    fn batch_limits(&self, numerics: &Numerics) -> BatchLimits {
        let hardware = backend::hardware(numerics);
        backend::batch_limits(hardware.batch_limits(), hardware)
    }

    fn open(self: Arc<Self>, numerics: &Numerics, device: Device, share: NodeShare) -> Result<Arc<dyn Evaluator>> {
        let engine = Backend::of(numerics)?.on(device).open(share)?;
        Ok(Arc::new(EngineEvaluator::new(Arc::clone(&self.setup), numerics.clone(), engine)))
    }

    fn trace(&self, cell: &Cell, episode: usize, numerics: &Numerics, store: &Store) -> Result<RecordBatch> {
        let id = self.cost(cell, numerics, &[]).model().map(|need| need.artifact.id);
        let cell = self.setup.plants.with(cell);
        let model = id.map(|id| models::stored(store, id)).transpose()?.flatten().map(|it| models::for_cell(it, cell));
        let stop = Stop::never();
        self.setup.simulation.trace(
            cell,
            model.as_ref(),
            episode,
            &Context { stop, agent: &agents::supplier(store, stop.0) },
        )
    }
}
