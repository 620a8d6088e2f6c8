//! A study of plants on an engine: it finds each group's model and agent, and has the study compute.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::Result;
use wmsweep_core::cost::{BatchLimits, Pace};
use wmsweep_core::identity::Numerics;
use wmsweep_core::schema::{Cell, Columns, Schema};
use wmsweep_core::source::InputFile;
use wmsweep_core::store::ArtifactKind;
use wmsweep_core::study::{Evaluator, Stopped, TaskContext};
use wmsweep_kernels::{Context, Engine, Error as EngineError, Model, Stop};

use super::timing::{self, TrainingTimes};
use crate::backend;
use crate::params::param;
use crate::plants::{PlantCell, Plants};
use crate::specs;
use crate::stages::{self, Naming, agents, models};
use crate::studies::{CellGroup, Simulation, Tools};

/// A study with the schema and the plants of one grid.
pub(super) struct Setup {
    pub simulation: &'static dyn Simulation,
    pub schema: Schema,
    pub plants: Plants,
}

pub(super) struct EngineEvaluator {
    setup: Arc<Setup>,
    numerics: Numerics,
    engine: Arc<Engine>,
    training_times: TrainingTimes,
}

impl EngineEvaluator {
    pub fn new(setup: Arc<Setup>, numerics: Numerics, engine: Arc<Engine>) -> EngineEvaluator {
        EngineEvaluator { setup, numerics, engine, training_times: TrainingTimes::new(8) }
    }

    fn naming(&self) -> Naming<'_> {
        Naming { schema: &self.setup.schema, numerics: &self.numerics }
    }

    fn with_plants<'a>(&'a self, cells: &'a [Cell]) -> Vec<PlantCell<'a>> {
        cells.iter().map(|cell| self.setup.plants.with(cell)).collect()
    }

    fn compute(&self, groups: &[CellGroup], tables: &[&'static str], context: &Context) -> Result<Columns> {
        self.setup
            .simulation
            .compute(groups, &Tools { engine: &self.engine, context, plants: &self.setup.plants, tables })
    }

    fn evaluate_groups(&self, groups: &[&[Cell]], context: &TaskContext) -> Result<Columns> {
        let TaskContext { store, tables, stop, .. } = *context;
        // Cells can share a model's file and every stage, and still predict in different arithmetic.
        let same_precision = |a: &Cell, b: &Cell| a[param::PRECISION] == b[param::PRECISION];
        let groups: Vec<_> = groups.iter().flat_map(|group| group.chunk_by(same_precision)).collect();
        let mut loaded = HashMap::new();
        let mut keys = Vec::new();
        for group in &groups {
            let cell = self.setup.plants.with(&group[0]);
            let (inputs, _) = self.setup.simulation.cost(cell, tables, backend::hardware(&self.numerics));
            // Here and not inside the engine, where an error of the store could only be passed on as text.
            inputs.agent.iter().try_for_each(|ppo| agents::obtain(store, ppo, stop).map(drop))?;
            let key = inputs.model.then(|| (models::id(cell, self.naming()), cell[param::PRECISION]));
            if let Some(Entry::Vacant(entry)) = key.map(|key| loaded.entry(key)) {
                entry.insert(models::for_cell(models::obtain(cell, self.naming(), &self.engine, context)?, cell));
            }
            keys.push(key);
        }
        let groups = groups.into_iter().zip(keys);
        let groups: Vec<_> = groups
            .map(|(cells, key)| CellGroup { cells: self.with_plants(cells), model: key.map(|key| &loaded[&key]) })
            .collect();
        self.compute(&groups, tables, &Context { stop: Stop(stop), agent: &agents::supplier(store, stop) })
    }
}

/// The engine's word that it was stopped, as the core knows it.
fn for_core(error: anyhow::Error) -> anyhow::Error {
    if matches!(error.downcast_ref(), Some(EngineError::Stopped)) { Stopped.into() } else { error }
}

impl Evaluator for EngineEvaluator {
    fn describe(&self) -> String {
        self.engine.describe()
    }

    fn batch_limits(&self) -> BatchLimits {
        backend::batch_limits(self.engine.batch_limits(), backend::hardware(&self.numerics))
    }

    fn make(&self, kind: ArtifactKind, cells: &[Cell], context: &TaskContext) -> Result<()> {
        stages::make(kind, &self.with_plants(cells), self.naming(), &self.engine, context).map_err(for_core)
    }

    fn evaluate(&self, groups: &[&[Cell]], context: &TaskContext) -> Result<Columns> {
        self.evaluate_groups(groups, context).map_err(for_core)
    }

    fn time_training(&self, cell: &Cell, stack: usize) -> Option<f64> {
        timing::time_training(&self.training_times, &self.engine, specs::training(self.setup.plants.with(cell)), stack)
    }

    fn time_cell(&self, cell: &Cell, inputs: &[InputFile], context: &TaskContext) -> Result<Pace> {
        let simulation = self.setup.simulation;
        let cell = self.setup.plants.with(cell);
        let cost = |cell| simulation.cost(cell, context.tables, backend::hardware(&self.numerics));
        let id = cost(cell).0.model.then(|| models::id(cell, self.naming()));
        let trained = match (id, inputs.iter().find(|file| Some(file.id) == id)) {
            (_, Some(file)) => Some(Model::from_safetensors(&file.bytes()?)?),
            (Some(id), None) => models::stored(context.store, id)?,
            (None, None) => None,
        };
        let probe = simulation.probe(&cell, id.is_some() && trained.is_none());
        let probe = cell.with(&probe);
        let model = trained.or_else(|| id.map(|_| Model::initial(specs::shape(cell), 0)));
        let model = model.map(|model| models::for_cell(model, cell));
        timing::time_cells(&cost(probe).1, &self.engine, |copies, engine_context| {
            let group = CellGroup { cells: vec![probe; copies], model: model.as_ref() };
            self.compute(&[group], context.tables, engine_context).map(drop)
        })
    }
}
