//! `wmsweep plan`.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use serde_json::json;
use wmsweep_analysis::output::Format;

use super::{GridArgs, record};
use crate::backend::Backend;
use crate::grid::{GridFile, Member, WeightsSource, members};
use crate::identity::Id;
use crate::launch::part_folders::PartFolders;
use crate::logging::warn_once;
use crate::machine::{self, NodeShare};
use crate::plan::estimate::{self, Estimate};
use crate::plan::{Experiment, Sizing, Sweep, Task, cut_tasks};
use crate::store::{Store, Survey};
use crate::words::quoted;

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
        let members = members(&self.grid.grid, &self.grid.settings, self.grid.options)?;
        let first = GridFile::read(&members[0].path)?;
        let options = self.grid.options.layered(Some(&first))?;
        let (backend, threads) = (options.backend()?, options.threads_or(machine::cpus()));
        machine::use_threads(threads);
        let store = Store::look(&self.grid.out())?;
        let grids: Vec<_> =
            members.iter().map(|member| Checked::new(member, &store, backend)).collect::<Result<_>>()?;
        let sweeps: Vec<_> = grids.iter().map(|grid| &grid.sweep).collect();
        let folders = (sweeps.len() > 1).then(|| PartFolders::find(&store, &sweeps)).transpose()?;
        let mut plan = Plan { rows: sweeps.iter().map(|sweep| sweep.cells.rows.len()).sum(), ..Plan::default() };
        for (index, grid) in grids.iter().enumerate() {
            let survey = match &folders {
                Some(folders) => folders.survey(&store, index, &grid.sweep)?,
                None => grid.sweep.survey(&store)?,
            };
            plan.add(grid, &store, &survey, backend, threads)?;
            if index + 1 < grids.len() {
                plan.earlier.extend(&grid.sweep.cells.ids);
                plan.earlier.extend(grid.sweep.work.models.iter().map(|model| model.id));
            }
        }
        let hours = |gpu: bool| (gpu == backend.is_gpu()).then(|| rounded(plan.seconds / 3600.0));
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
            "sbatch": self.sbatch(&plan, backend, options.flags(&first)?),
        });
        record::print(&record, self.format)
    }

    /// A job with twice the time that it should need. If that is too little after all, it requeues itself.
    fn sbatch(&self, plan: &Plan, backend: Backend, flags: Option<String>) -> String {
        let workers = ((plan.seconds / JOB_SECONDS.max(plan.serial)).ceil() as usize).clamp(1, plan.missing.max(1));
        let each = if backend.is_gpu() { 1 } else { workers.min(CORES_A_TASK) };
        // A folder cannot be an array, and not every build has MPI.
        let tasks = if self.grid.grid.is_dir() { 1 } else { workers.div_ceil(each).min(MOST_TASKS) };
        let minutes = (2.0 * (plan.seconds / (tasks * each) as f64 + plan.serial) / 60.0).ceil() as u64 + 10;
        let mut words = vec!["sbatch".to_owned()];
        words.extend((tasks > 1).then(|| format!("--array=0-{}", tasks - 1)));
        words.extend(backend.is_gpu().then(|| "--gpus=1".to_owned()));
        let cpus = each * cpus_a_worker(backend);
        words.push(format!("--cpus-per-task={cpus}"));
        words.push(format!("--mem={}M", (plan.task_megabytes[cpus - 1] * 3 / 2).next_multiple_of(500)));
        words.push(format!("--time={}:{:02}:00", minutes / 60, minutes % 60));
        words.extend(["slurm/sweep.sh".to_owned(), quoted(&self.grid.grid), quoted(self.grid.out())]);
        words.extend(self.grid.settings.iter().map(|setting| format!("--set {}", quoted(setting))));
        words.extend(flags);
        words.join(" ")
    }
}

/// A grid that nothing stands in the way of.
struct Checked {
    sweep: Sweep,
    weights: Vec<WeightsSource>,
}

impl Checked {
    fn new(member: &Member, store: &Store, backend: Backend) -> Result<Checked> {
        let file = GridFile::read(&member.path)?;
        let (experiment, weights) = Experiment::asked(&file, &member.settings, backend)?;
        store.check_tables_replaceable(&experiment.freeze(GridFile::name_of(file.path())))?;
        let sweep = Sweep::asked(&file, experiment)?;
        sweep.check_memory()?;
        Ok(Checked { sweep, weights })
    }
}

impl Plan {
    /// Adds what a grid has and the earlier ones have not.
    fn add(&mut self, grid: &Checked, store: &Store, survey: &Survey, backend: Backend, threads: usize) -> Result<()> {
        let Checked { sweep, weights } = grid;
        // A login node may well lack the GPU that the job will have.
        let engine = match backend.open(NodeShare::alone()) {
            Err(error) if backend.is_gpu() => {
                warn_once(format!("the time is that of an assumed card, since none can be measured here: {error:#}"));
                None
            }
            engine => Some(engine?),
        };
        let (cells, models) = (&sweep.cells.ids, &sweep.work.models);
        sweep.warn_of_changed_clock(store, survey)?;
        let mut pending = sweep.pending(store, survey, sweep.all())?;
        pending.cells.retain(|&cell| !self.earlier.contains(&cells[cell as usize]));
        pending.models.retain(|&model| !self.earlier.contains(&models[model as usize].id));

        let limits =
            engine.as_ref().map_or(backend.numerics().hardware().batch_limits(), |engine| engine.batch_limits());
        let tasks = cut_tasks(sweep, &pending, Sizing { workers: limits.calls(threads), limits });
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cpus_a_worker(backend).min(threads)).build()?;
        let Estimate { seconds, longest_training } = match &engine {
            Some(engine) => pool.install(|| estimate::measure(sweep, &pending, store, weights, &**engine))?,
            None => estimate::assume(sweep, &pending, limits),
        };
        sweep.warn_of_long_cell(&pending);

        let sharers = if backend.is_gpu() { 1.0 } else { threads as f64 };
        let here = self.seconds_here.unwrap_or(0.0) + (seconds / sharers).max(longest_training);
        self.seconds_here = engine.is_some().then_some(here);
        self.seconds += seconds;
        self.serial += longest_training;
        self.studies.insert(sweep.experiment.grid.study.name());
        self.cells += cells.iter().filter(|id| !self.earlier.contains(id)).count();
        self.models += models.iter().filter(|model| !self.earlier.contains(&model.id)).count();
        self.missing += pending.cells.len();
        self.models_missing += pending.models.len();
        self.shards += tasks.iter().filter(|planned| matches!(planned.task, Task::Shard(_))).count();
        let megabytes = |threads| (estimate::memory(sweep, threads, self.rows) / 1e6).ceil() as u64;
        self.megabytes = self.megabytes.max(megabytes(threads));
        self.task_megabytes = std::array::from_fn(|less| self.task_megabytes[less].max(megabytes(less + 1)));
        Ok(())
    }
}

/// A card needs a few cores for the host's part of the work.
fn cpus_a_worker(backend: Backend) -> usize {
    if backend.is_gpu() { 4 } else { 1 }
}

/// To three significant digits.
fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
