//! What the pending work will take, from a quick measurement on this machine.
//!
//! The kernels count work in multiply-adds. A few trainings and cells, drawn in proportion to their work, are run for
//! a moment each to learn what a multiply-add of their kind takes.

use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::Result;
use wmsweep_kernels::{
    BatchLimits, Behaviour, Context as EngineContext, Engine, Model, NOMINAL_RATE, Ppo, TrainJob, Training,
};

use super::tasks::cut_stacks;
use super::{Pending, Sizing, Sweep};
use crate::execute::{CALL_MODEL_BYTES, Call, stored_model};
use crate::grid::WeightsSource;
use crate::identity::Id;
use crate::params::Cell;
use crate::store::{ROW_GROUP, Store};
use crate::studies::specs;

const TRAINING_SAMPLES: usize = 3;
const CELL_SAMPLES: usize = 12;
/// How long a training is watched, and how long its data may take before that.
const WATCH: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);
/// The most steps that an agent is trained for.
const STAND_IN_STEPS: usize = 300_000;
/// The least and the most seconds of a timed call, at the nominal rate.
const CALL_SECONDS: [f64; 2] = [0.04, 0.5];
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
    let (rows, columns) =
        (sweep.cells.rows.len() as f64, crate::collect::result_columns(&sweep.experiment).len() as f64);
    let collection = rows.min(ROW_GROUP as f64) * columns * 30.0;
    let further_tables = if sweep.experiment.grid.tables.is_empty() { 0.0 } else { 150e6 };
    let (hardware, limits) =
        (sweep.experiment.numerics.hardware(), sweep.experiment.numerics.hardware().batch_limits());
    let models = if sweep.experiment.grid.study.has_models() { CALL_MODEL_BYTES } else { 0.0 };
    let tasks = limits.calls(threads) as f64 * (limits.task_bytes(sweep.work.peak.0) + models + further_tables);
    // A further table is collected once the tasks have ended, a row group at a time.
    let table_rows: usize = sweep.work.cells.iter().map(|cell| cell.table_rows as usize).sum();
    let table_collection = table_rows.min(ROW_GROUP) as f64 * 1300.0;
    40e6 + hardware.library_bytes()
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

/// `training` and `flying` are in seconds a unit of work.
fn at_paces(sweep: &Sweep, pending: &Pending, stacks: &[Vec<u32>], [training, flying]: [f64; 2]) -> Estimate {
    let costs =
        stacks.iter().map(|stack| stack.iter().map(|&model| sweep.work.models[model as usize].cost).sum::<f64>());
    let handling = time_handling(sweep) * sweep.cells.rows.len() as f64;
    Estimate {
        seconds: training * costs.clone().sum::<f64>() + flying * sweep.work.cost_of(&pending.cells) + handling,
        longest_training: training * costs.fold(0.0, f64::max),
    }
}

/// Measures the engine on the calling pool. `weights` are the grid's files.
pub fn measure(
    sweep: &Sweep,
    pending: &Pending,
    store: &Store,
    weights: &[WeightsSource],
    engine: &Engine,
) -> Result<Estimate> {
    let (work, grid) = (&sweep.work, &sweep.experiment.grid);
    let stacks = stacks(sweep, pending, engine.batch_limits());
    let model = |&model: &u32| &work.models[model as usize];
    let costs = (0..).zip(&stacks).map(|(index, stack)| (index, stack.iter().map(|index| model(index).cost).sum()));
    let mut timed: Vec<((Training, usize), f64)> = Vec::new();
    let training = mean_pace(costs, TRAINING_SAMPLES, |index, cost| {
        // The costliest member comes first, and the others last as long as it does.
        let stack = &stacks[index as usize];
        let job = (Training { seed: 0, ..specs::training(&grid.cell(model(&stack[0]).point)) }, stack.len());
        let known = timed.iter().find(|(other, _)| *other == job).map(|&(_, seconds)| seconds);
        let seconds = known.or_else(|| time_training(engine, job.0.clone(), job.1)).unwrap_or(cost / NOMINAL_RATE);
        timed.push((job, seconds));
        Ok(seconds)
    })?;

    let previous = std::iter::once(None).chain(pending.cells.iter().copied().map(Some));
    let cells = previous.zip(&pending.cells).map(|(previous, &cell)| (cell, work.cost_after(previous, cell)));
    let flying = mean_pace(cells, CELL_SAMPLES, |cell, cost| {
        let own = work.cost_after(Some(cell), cell);
        let [per_own, per_shared, per_any] =
            time_cell(sweep, sweep.cells.points[cell as usize], store, weights, engine)?;
        let group = work.group_of(cell);
        let once = f64::from(group.shared) * per_shared + f64::from(group.kept) * per_any;
        Ok(own * per_own + if cost > own { once } else { 0.0 })
    })?;

    Ok(at_paces(sweep, pending, &stacks, [training, flying]))
}

/// Seconds a multiply-add, over `samples` of the `items` drawn in proportion to their cost.
fn mean_pace(
    items: impl Iterator<Item = (u32, f64)> + Clone,
    samples: usize,
    mut seconds: impl FnMut(u32, f64) -> Result<f64>,
) -> Result<f64> {
    let stride = items.clone().map(|(_, cost)| cost).sum::<f64>() / samples as f64;
    // Uneven places within the strides, so that the sample does not fall into step with an axis.
    let place = |sample: usize| (sample as f64 + (0.5 + 0.618_034 * sample as f64).fract()) * stride;
    let (mut passed, mut taken, mut pace) = (0.0, 0, 0.0);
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

/// One agent stands in for all: what matters here is that its episodes last.
fn context() -> EngineContext<'static> {
    EngineContext {
        agent: &|ppo| {
            (EngineContext::default().agent)(&Ppo { seed: 0, steps: ppo.steps.min(STAND_IN_STEPS), ..ppo.clone() })
        },
        ..EngineContext::default()
    }
}

/// Seconds for a stack of such models, from the pace of its first updates.
fn time_training(engine: &Engine, training: Training, stack: usize) -> Option<f64> {
    if let Behaviour::Ppo(ppo) = &training.behaviour {
        (context().agent)(ppo).ok()?;
    }
    let (stop, marks, began) = (AtomicBool::new(false), Mutex::new(Vec::new()), Instant::now());
    let progress = |job: usize, share: f64| {
        let mut marks = marks.lock().expect("no panic while it is held");
        if job == 0 {
            marks.push((began.elapsed().as_secs_f64(), share));
            stop.fetch_or(
                marks.len() > 1 && marks[marks.len() - 1].0 - marks[0].0 > WATCH.as_secs_f64(),
                Ordering::Relaxed,
            );
        }
    };
    let (ended, waiting) = channel::<()>();
    std::thread::scope(|scope| {
        let stop = &stop;
        scope.spawn(move || {
            let _ = waiting.recv_timeout(PATIENCE);
            stop.store(true, Ordering::Relaxed);
        });
        let observer = wmsweep_kernels::TrainingObserver { progress: &progress, ..Default::default() };
        let context = EngineContext { stop: wmsweep_kernels::Stop(stop), ..context() };
        engine.train(&vec![TrainJob::from(training); stack], &context, &observer);
        drop(ended);
    });
    let marks = marks.into_inner().ok()?;
    let (&(first_time, first_share), &(last_time, last_share)) = (marks.first()?, marks.last()?);
    let rest =
        if last_share < 1.0 { (1.0 - last_share) * (last_time - first_time) / (last_share - first_share) } else { 0.0 };
    Some(last_time + rest).filter(|seconds| seconds.is_finite())
}

/// Seconds a multiply-add of a cell's own work, of the work that it shares, and of both together.
fn time_cell(sweep: &Sweep, point: u32, store: &Store, weights: &[WeightsSource], engine: &Engine) -> Result<[f64; 3]> {
    let (experiment, cell) = (&*sweep.experiment, sweep.experiment.grid.cell(point));
    let id = experiment.model_id(&cell, &experiment.demand(&cell));
    let trained = match (id, weights.iter().find(|source| Some(source.file.id) == id)) {
        (_, Some(source)) => Some(Model::from_safetensors(&source.bytes()?)?),
        (Some(id), None) => stored_model(store, id)?,
        (None, None) => None,
    };
    let probe = experiment.grid.study.probe(&cell, id.is_some() && trained.is_none());
    let model = trained.or_else(|| id.map(|_| Model::initial(specs::shape(&cell), 0)));
    let demand = experiment.demand(&probe);
    let time = |copies: usize| {
        let mut call = Call::default();
        (0..copies).for_each(|_| call.push(experiment, probe.clone()));
        let model = |_: Id, _: &Cell| Ok(model.clone().expect("a cell that needs a model has an id"));
        let began = Instant::now();
        call.compute(experiment, engine, &context(), model).map(|_| began.elapsed().as_secs_f64())
    };
    let [least, most] = CALL_SECONDS.map(|seconds| ((seconds * NOMINAL_RATE / demand.own) as usize).clamp(1, 2048));
    let copies = (engine.batch_limits().episodes / demand.episodes.max(1)).clamp(least, most);
    let one = time(1)?.min(time(1)?);
    let own = (time(1 + copies)? - one).max(0.0) / copies as f64;
    Ok([own / demand.own, (one - own).max(0.0) / demand.shared.max(1.0), one / (demand.own + demand.shared)])
}

/// Seconds to plan, store and collect one row.
fn time_handling(sweep: &Sweep) -> f64 {
    const CELLS: usize = 4096;
    let (experiment, points) = (&sweep.experiment, &sweep.cells.points);
    let mut random = fastrand::Rng::with_seed(0);
    let sample: Vec<_> = (0..CELLS).map(|_| points[random.usize(..points.len())]).collect();
    let time = |handle: &dyn Fn(&Cell)| {
        let began = Instant::now();
        sample.iter().for_each(|&point| handle(&experiment.grid.cell(point)));
        began.elapsed().as_secs_f64() / CELLS as f64
    };
    // Some of the values that a row shows are solved for, which can outweigh all the rest.
    let showing = time(&|cell| experiment.grid.parameters().iter().for_each(|&param| _ = black_box(cell.shown(param))));
    showing + OVERHEAD * time(&|cell| _ = black_box(experiment.cell_id(cell)))
}
