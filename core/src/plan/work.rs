//! What a sweep's cells take and share, the order in which they are done, and what of it is still to do.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use crate::cost::Supply;
use crate::experiment::Experiment;
use crate::grid::Expansion;
use crate::id::Id;
use crate::store::Artifact;

/// Cells examined in parallel before they are merged in order.
const CHUNK: usize = 1 << 14;

/// A model that the grid trains.
pub struct ModelWork {
    /// Its identity.
    pub id: Id,
    /// A grid point whose cell needs it.
    pub point: u32,
    /// The work of training it.
    pub cost: f64,
    /// The bytes that its training needs.
    pub bytes: f64,
    /// Equal for the models that can train in one stack.
    pub class: u32,
}

/// Cells that share their stages and their model.
pub(super) struct Group {
    /// Their model's identity, if they need one.
    pub model_id: Option<Id>,
    /// An index into [`Work::models`], if their model is a trained one.
    pub model: Option<u32>,
    /// The work that they pay once a call.
    pub shared: f32,
    /// The work that they pay once in a process, and for the artifacts that no earlier group has asked for.
    pub kept: f32,
}

/// What one cell takes.
pub(super) struct CellWork {
    pub group: u32,
    pub cost: f32,
    pub episodes: u32,
    pub table_rows: u32,
}

/// A sweep's work.
#[derive(Default)]
pub struct Work {
    /// The models to train, in the order of their first cells.
    pub models: Vec<ModelWork>,
    /// The artifacts that are made on demand, each with a grid point whose cell needs it.
    pub on_demand: BTreeMap<Artifact, u32>,
    /// Every cell, by model and then by group. It depends on the grid alone, so any process can rebuild it.
    pub order: Vec<u32>,
    /// The most bytes that one cell or training needs, and a point that needs them.
    pub peak: (f64, u32),
    pub(super) groups: Vec<Group>,
    pub(super) cells: Vec<CellWork>,
}

impl Work {
    pub(super) fn new(experiment: &Experiment, expansion: &Expansion) -> Work {
        let mut work = Work { cells: Vec::with_capacity(expansion.points.len()), ..Work::default() };
        let mut groups = HashMap::new();
        let mut models = HashMap::new();
        let mut classes = HashMap::new();
        let mut paid = HashSet::new();
        let examine = |&point: &u32| {
            let cell = experiment.grid.cell(point);
            let cost = experiment.cost(&cell);
            (point, experiment.group_key(&cell, &cost), cost)
        };
        for points in expansion.points.chunks(CHUNK) {
            for (point, key, cost) in points.par_iter().with_min_len(256).map(examine).collect::<Vec<_>>() {
                // Checking and decoding an artifact's file takes as much again as the artifact.
                let mut bytes = cost.bytes + 2.0 * cost.artifact_bytes();
                let mut add_model = |id: Id| {
                    let training =
                        experiment.grid.study.training_cost(&experiment.grid.cell(point), &experiment.numerics);
                    let next = classes.len() as u32;
                    let class = *classes.entry(training.class).or_insert(next);
                    bytes = bytes.max(training.bytes);
                    work.models.push(ModelWork { id, point, cost: training.work, bytes: training.bytes, class });
                    work.models.len() as u32 - 1
                };
                let group = *groups.entry(key).or_insert_with(|| {
                    let trained = cost.model().filter(|need| need.supply == Supply::Task).map(|need| need.artifact.id);
                    let model = trained.map(|id| *models.entry(id).or_insert_with(|| add_model(id)));
                    work.groups.push(Group { model_id: key.model, model, shared: 0.0, kept: 0.0 });
                    work.groups.len() as u32 - 1
                });
                let mut kept = cost.kept;
                for (artifact, making) in cost.on_demand() {
                    work.on_demand.entry(artifact).or_insert(point);
                    kept += if making > 0.0 && paid.insert(artifact) { making } else { 0.0 };
                }
                let totals = &mut work.groups[group as usize];
                totals.shared = totals.shared.max(cost.shared as f32);
                totals.kept = totals.kept.max(kept as f32);
                if bytes > work.peak.0 {
                    work.peak = (bytes, point);
                }
                work.cells.push(CellWork {
                    group,
                    cost: cost.own as f32,
                    episodes: cost.episodes as u32,
                    table_rows: cost.table_rows as u32,
                });
            }
        }
        let mut order: Vec<u32> = (0..work.cells.len() as u32).collect();
        order.par_sort_unstable_by_key(|&cell| (work.model_of(cell), work.cells[cell as usize].group, cell));
        work.order = order;
        work
    }

    /// The trained model that a cell needs, as an index into [`Work::models`].
    pub fn model_of(&self, cell: u32) -> Option<u32> {
        self.group_of(cell).model
    }

    /// The identity of the model that a cell's row names, trained or given.
    pub fn model_id_of(&self, cell: u32) -> Option<Id> {
        self.group_of(cell).model_id
    }

    /// The work of `cell` when it is done right after `previous`.
    pub(super) fn cost_after(&self, previous: Option<u32>, cell: u32) -> f64 {
        let work = &self.cells[cell as usize];
        let shares = previous.is_some_and(|previous| self.cells[previous as usize].group == work.group);
        let Group { shared, kept, .. } = self.group_of(cell);
        f64::from(work.cost) + if shares { 0.0 } else { f64::from(shared + kept) }
    }

    pub(super) fn group_of(&self, cell: u32) -> &Group {
        &self.groups[self.cells[cell as usize].group as usize]
    }

    /// The work of these cells, done in this order.
    pub(super) fn cost_of(&self, cells: &[u32]) -> f64 {
        let previous = std::iter::once(None).chain(cells.iter().copied().map(Some));
        previous.zip(cells).map(|(previous, &cell)| self.cost_after(previous, cell)).sum()
    }
}
