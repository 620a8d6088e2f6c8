//! What the pending work will take, from a quick measurement on this machine.
//!
//! A study counts work in one unit. A few trainings and cells, drawn in proportion to their work, are run for
//! a moment each to learn what a unit of their kind takes.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;

use super::tasks::cut_stacks;
use super::{Pending, Sizing, Sweep};
use crate::cost::{BatchLimits, NOMINAL_RATE};
use crate::execute::CALL_ARTIFACT_BYTES;
use crate::schema::Cell;
use crate::store::{ROW_GROUP, Store};
use crate::study::{Evaluator, TaskContext};

const TRAINING_SAMPLES: usize = 3;
const CELL_SAMPLES: usize = 12;
/// The columns of the results beside the parameters and the outcome, about.
const LABEL_COLUMNS: usize = 3;
/// Planning, storing and collecting a cell take this many times as long as rebuilding and naming it.
const OVERHEAD: f64 = 5.0;

/// What a run is expected to take.
pub struct Estimate {
    /// Seconds of one worker: a core, or a GPU.
    pub seconds: f64,
    /// Seconds of the costliest stack of trainings, which no number of workers shortens.
    pub longest_training: f64,
}

/// Bytes that a process with this many threads needs, at most. It holds `all_rows`: those of every grid of its folder.
pub fn memory(sweep: &Sweep, threads: usize, all_rows: usize) -> f64 {
    let grid = &sweep.experiment.grid;
    let rows = sweep.cells.rows.len() as f64;
    let columns = (grid.schema().parameters().len() + grid.study.outcome().len() + LABEL_COLUMNS) as f64;
    let collection = rows.min(ROW_GROUP as f64) * columns * 30.0;
    let further_tables = if sweep.experiment.grid.tables.is_empty() { 0.0 } else { 150e6 };
    let limits = sweep.experiment.batch_limits();
    let models = if sweep.experiment.grid.study.has_models() { CALL_ARTIFACT_BYTES } else { 0.0 };
    let tasks = limits.calls(threads) as f64 * (limits.task_bytes(sweep.work.peak.0) + models + further_tables);
    // A further table is collected once the tasks have ended, a row group at a time.
    let table_rows: usize = sweep.work.cells.iter().map(|cell| cell.table_rows as usize).sum();
    let table_collection = table_rows.min(ROW_GROUP) as f64 * 1300.0;
    40e6 + limits.library_bytes
        + 110.0 * all_rows as f64
        + collection
        + threads as f64 * 30e6
        + tasks.max(table_collection)
}

/// What the work would take at the nominal rate, for a device that cannot be measured here.
pub fn assume(sweep: &Sweep, pending: &Pending, limits: BatchLimits) -> Estimate {
    at_paces(sweep, pending, &stacks(sweep, pending, limits), [1.0 / NOMINAL_RATE; 2])
}

fn stacks(sweep: &Sweep, pending: &Pending, limits: BatchLimits) -> Vec<Vec<u32>> {
    cut_stacks(&sweep.work, &pending.models, Sizing { workers: 1, limits })
}

/// `training` and `computing` are in seconds a unit of work.
fn at_paces(sweep: &Sweep, pending: &Pending, stacks: &[Vec<u32>], [training, computing]: [f64; 2]) -> Estimate {
    let costs =
        stacks.iter().map(|stack| stack.iter().map(|&model| sweep.work.models[model as usize].cost).sum::<f64>());
    let handling = time_handling(sweep) * sweep.cells.rows.len() as f64;
    Estimate {
        seconds: training * costs.clone().sum::<f64>() + computing * sweep.work.cost_of(&pending.cells) + handling,
        longest_training: training * costs.fold(0.0, f64::max),
    }
}

/// Measures `evaluator` on the calling pool.
pub fn measure(sweep: &Sweep, pending: &Pending, store: &Store, evaluator: &dyn Evaluator) -> Result<Estimate> {
    let work = &sweep.work;
    let grid = &sweep.experiment.grid;
    let context = TaskContext { store, tables: &grid.tables, stop: &AtomicBool::new(false), progress: &|_| {} };
    let stacks = stacks(sweep, pending, evaluator.batch_limits());
    let model = |&model: &u32| &work.models[model as usize];
    let costs = (0..).zip(&stacks).map(|(index, stack)| (index, stack.iter().map(|index| model(index).cost).sum()));
    let training = mean_pace(costs, TRAINING_SAMPLES, |index, cost| {
        // The costliest member comes first, and the others last as long as it does.
        let stack = &stacks[index as usize];
        Ok(evaluator.time_training(&grid.cell(model(&stack[0]).point), stack.len()).unwrap_or(cost / NOMINAL_RATE))
    })?;

    let previous = std::iter::once(None).chain(pending.cells.iter().copied().map(Some));
    let cells = previous.zip(&pending.cells).map(|(previous, &cell)| (cell, work.cost_after(previous, cell)));
    let computing = mean_pace(cells, CELL_SAMPLES, |cell, cost| {
        let own = work.cost_after(Some(cell), cell);
        let pace = evaluator.time_cell(&grid.cell(sweep.cells.points[cell as usize]), &grid.files.inputs, &context)?;
        let group = work.group_of(cell);
        let once = f64::from(group.shared) * pace.shared + f64::from(group.kept) * pace.overall;
        Ok(own * pace.own + if cost > own { once } else { 0.0 })
    })?;

    Ok(at_paces(sweep, pending, &stacks, [training, computing]))
}

/// Seconds a unit, over `samples` of the `items` drawn in proportion to their cost.
fn mean_pace(
    items: impl Iterator<Item = (u32, f64)> + Clone,
    samples: usize,
    mut seconds: impl FnMut(u32, f64) -> Result<f64>,
) -> Result<f64> {
    let stride = items.clone().map(|(_, cost)| cost).sum::<f64>() / samples as f64;
    // Uneven places within the strides, so that the sample does not fall into step with an axis.
    let place = |sample: usize| (sample as f64 + (0.5 + 0.618_034 * sample as f64).fract()) * stride;
    let mut passed = 0.0;
    let mut taken = 0;
    let mut pace = 0.0;
    for (item, cost) in items {
        passed += cost;
        let hits = (taken..samples).take_while(|&sample| place(sample) < passed).count();
        if hits > 0 {
            taken += hits;
            pace += hits as f64 / samples as f64 * seconds(item, cost)? / cost;
        }
    }
    Ok(pace)
}

/// Seconds to plan, store and collect one row.
fn time_handling(sweep: &Sweep) -> f64 {
    const CELLS: usize = 4096;
    let experiment = &sweep.experiment;
    let points = &sweep.cells.points;
    let mut random = fastrand::Rng::with_seed(0);
    let sample: Vec<_> = (0..CELLS).map(|_| points[random.usize(..points.len())]).collect();
    let time = |handle: &dyn Fn(&Cell)| {
        let began = Instant::now();
        sample.iter().for_each(|&point| handle(&experiment.grid.cell(point)));
        began.elapsed().as_secs_f64() / CELLS as f64
    };
    // Some of the values that a row shows are solved for, which can outweigh all the rest.
    let study = &experiment.grid.study;
    let showing =
        time(&|cell| study.schema().parameters().iter().for_each(|&param| _ = black_box(study.shown(cell, param))));
    showing + OVERHEAD * time(&|cell| _ = black_box(experiment.cell_id(cell)))
}
