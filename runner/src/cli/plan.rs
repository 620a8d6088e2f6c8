//! `wmsweep plan`.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use serde_json::json;
use wmsweep_analysis::output::Format;

use super::{GridArgs, record};
use wmsweep_core::execute::Task;
use wmsweep_core::grid::GridFile;
use wmsweep_core::id::Id;
use wmsweep_core::launch::part_folders::PartFolders;
use wmsweep_core::launch::{Preflight, RunOptions};
use wmsweep_core::logging::warn_once;
use wmsweep_core::machine::{self, NodeShare};
use wmsweep_core::placement::{Device, threads_or};
use wmsweep_core::plan::estimate::{self, Estimate};
use wmsweep_core::plan::{Sizing, Sweep, cut_tasks};
use wmsweep_core::store::{Store, StoreIndex};
use wmsweep_core::words::quoted;

/// The suggested job aims to take about this many seconds.
const JOB_SECONDS: f64 = 1800.0;
/// Tasks of this many cores find room on most clusters.
const CORES_A_TASK: usize = 8;
/// Slurm's default `MaxArraySize` allows indices up to 1000.
const MOST_TASKS: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    grid: GridArgs,
    /// How to print the plan
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The plan of a grid, or of a folder's grids so far.
#[derive(Default)]
struct Plan {
    studies: BTreeSet<&'static str>,
    cells: usize,
    rows: usize,
    models: usize,
    missing: usize,
    models_missing: usize,
    shards: usize,
    megabytes: u64,
    /// Seconds of one worker.
    seconds: f64,
    /// Seconds of each grid's longest training, which no number of workers shortens.
    serial: f64,
    /// Seconds on this machine, unless it lacks the device.
    seconds_here: Option<f64>,
    /// The memory of a process with one thread, two, and so on.
    task_megabytes: [u64; CORES_A_TASK],
    /// The models and cells of the grids so far, which a later one finds done.
    earlier: HashSet<Id>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = |file: Option<&GridFile>| self.grid.options.resolve(file);
        let request = self.grid.request(&options, None);
        let preflight = |member| Preflight::new(&request, member, machine::cpus());
        let members = request.members()?;
        let grids: Vec<_> = members.iter().map(preflight).collect::<Result<_>>()?;
        let RunOptions { placement, flags, .. } = grids[0].options.clone();
        let device = placement.device;
        let threads = threads_or(placement.threads, machine::cpus());
        let store = Store::look(&request.out)?;
        let sweeps: Vec<_> = grids.iter().map(|grid| &grid.sweep).collect();
        let folders = (sweeps.len() > 1).then(|| PartFolders::find(&store, &sweeps)).transpose()?;
        let mut plan = Plan { rows: sweeps.iter().map(|sweep| sweep.cells.rows.len()).sum(), ..Plan::default() };
        for (index, grid) in grids.iter().enumerate() {
            let stored = match &folders {
                Some(folders) => folders.index(&store, index, &grid.sweep)?,
                None => grid.sweep.index(&store)?,
            };
            plan.add(&grid.sweep, &store, &stored, device, threads)?;
            if index + 1 < grids.len() {
                plan.earlier.extend(grid.sweep.cells.ids.iter());
                plan.earlier.extend(grid.sweep.work.models.iter().map(|model| model.id));
            }
        }
        let hours = |gpu: bool| (gpu == device.is_gpu()).then(|| rounded(plan.seconds / 3600.0));
        let record = json!({
            "study": plan.studies.iter().copied().collect::<Vec<_>>().join(", "),
            "cells": plan.cells,
            "rows": plan.rows,
            "models": plan.models,
            "out": store.dir().to_string_lossy(),
            "done": plan.cells - plan.missing,
            "missing": plan.missing,
            "models_done": plan.models - plan.models_missing,
            "shards": plan.shards,
            "core_hours": hours(false),
            "gpu_hours": hours(true),
            "threads": threads,
            "minutes_here": plan.seconds_here.map(|seconds| rounded(seconds / 60.0)),
            "memory_mb": plan.megabytes,
            "sbatch": self.sbatch(&plan, device, flags),
        });
        record::print(&record, self.format)
    }

    /// A job with twice the time that it should need. If that is too little after all, it requeues itself.
    fn sbatch(&self, plan: &Plan, device: Device, flags: Option<String>) -> String {
        let workers = ((plan.seconds / JOB_SECONDS.max(plan.serial)).ceil() as usize).clamp(1, plan.missing.max(1));
        let each = if device.is_gpu() { 1 } else { workers.min(CORES_A_TASK) };
        // A folder cannot be an array, and not every build has MPI.
        let tasks = if self.grid.grid.is_dir() { 1 } else { workers.div_ceil(each).min(MOST_TASKS) };
        let minutes = (2.0 * (plan.seconds / (tasks * each) as f64 + plan.serial) / 60.0).ceil() as u64 + 10;
        let mut words = vec!["sbatch".to_owned()];
        words.extend((tasks > 1).then(|| format!("--array=0-{}", tasks - 1)));
        words.extend(device.is_gpu().then(|| "--gpus=1".to_owned()));
        let cpus = each * cpus_a_worker(device);
        words.push(format!("--cpus-per-task={cpus}"));
        words.push(format!("--mem={}M", (plan.task_megabytes[cpus - 1] * 3 / 2).next_multiple_of(500)));
        words.push(format!("--time={}:{:02}:00", minutes / 60, minutes % 60));
        words.extend(["slurm/sweep.sh".to_owned(), quoted(&self.grid.grid), quoted(self.grid.out())]);
        words.extend(self.grid.settings.iter().map(|setting| format!("--set {}", quoted(setting))));
        words.extend(flags);
        words.join(" ")
    }
}

impl Plan {
    /// Adds what a grid has and the earlier ones have not.
    fn add(&mut self, sweep: &Sweep, store: &Store, stored: &StoreIndex, device: Device, threads: usize) -> Result<()> {
        // A login node may well lack the GPU that the job will have.
        let evaluator = match sweep.experiment.open(device, NodeShare::alone()) {
            Err(error) if device.is_gpu() => {
                warn_once(format!("the time is that of an assumed card, since none can be measured here: {error:#}"));
                None
            }
            evaluator => Some(evaluator?),
        };
        let cells = &sweep.cells.ids;
        let models = &sweep.work.models;
        sweep.warn_of_revised_default(store, stored)?;
        let mut pending = sweep.pending(store, stored, sweep.all())?;
        pending.cells.retain(|&cell| !self.earlier.contains(&cells[cell as usize]));
        pending.models.retain(|&model| !self.earlier.contains(&models[model as usize].id));

        let limits = evaluator.as_ref().map_or(sweep.experiment.batch_limits(), |evaluator| evaluator.batch_limits());
        let tasks = cut_tasks(sweep, &pending, Sizing { workers: limits.calls(threads), limits });
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cpus_a_worker(device).min(threads)).build()?;
        let Estimate { seconds, longest_training } = match &evaluator {
            Some(evaluator) => pool.install(|| estimate::measure(sweep, &pending, store, &**evaluator))?,
            None => estimate::assume(sweep, &pending, limits),
        };
        sweep.warn_of_long_cell(&pending);

        let sharers = if device.is_gpu() { 1.0 } else { threads as f64 };
        let here = self.seconds_here.unwrap_or(0.0) + (seconds / sharers).max(longest_training);
        self.seconds_here = evaluator.is_some().then_some(here);
        self.seconds += seconds;
        self.serial += longest_training;
        self.studies.insert(sweep.experiment.grid.schema().study);
        self.cells += cells.iter().filter(|id| !self.earlier.contains(id)).count();
        self.models += models.iter().filter(|model| !self.earlier.contains(&model.id)).count();
        self.missing += pending.cells.len();
        self.models_missing += pending.models.len();
        self.shards += tasks.iter().filter(|planned| matches!(planned.task, Task::Shard { .. })).count();
        let megabytes = |threads| (estimate::memory(sweep, threads, self.rows) / 1e6).ceil() as u64;
        self.megabytes = self.megabytes.max(megabytes(threads));
        self.task_megabytes = std::array::from_fn(|less| self.task_megabytes[less].max(megabytes(less + 1)));
        Ok(())
    }
}

/// A card needs a few cores for the host's part of the work.
fn cpus_a_worker(device: Device) -> usize {
    if device.is_gpu() { 4 } else { 1 }
}

/// To three significant digits.
fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
