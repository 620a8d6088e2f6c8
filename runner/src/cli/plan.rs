//! `wmsweep plan`.

use anyhow::Result;
use serde_json::json;
use tracing::warn;
use wmsweep_analysis::output::Format;

use super::{GridArgs, record};
use crate::backend::Backend;
use crate::grid::GridFile;
use crate::machine::{self, Seat};
use crate::plan::estimate::{self, Estimate};
use crate::plan::{Experiment, Sizing, Sweep, Task, cut_tasks};
use crate::store::Store;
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

impl Args {
    pub fn run(self) -> Result<()> {
        let file = GridFile::read(&self.grid.grid)?;
        let options = self.grid.options.layered(Some(&file))?;
        let (backend, threads) = (options.backend()?, options.threads_or(machine::cpus()));
        machine::use_threads(threads);
        let (experiment, weights) = Experiment::asked(&file, &self.grid.settings, backend)?;
        let store = Store::look(&self.grid.out())?;
        store.check_links(&experiment.freeze(GridFile::name_of(file.path())))?;
        // A login node may well lack the GPU that the job will have.
        let engine = match backend.open(Seat::alone()) {
            Err(error) if backend.is_gpu() => {
                warn!("the time is that of an assumed card, since none can be measured here: {error:#}");
                None
            }
            engine => Some(engine?),
        };
        let sweep = Sweep::asked(&file, experiment)?;
        sweep.check_memory()?;
        let pending = sweep.pending(&store, &sweep.survey(&store)?, sweep.all())?;

        let appetite = engine.as_ref().map_or(backend.numerics().hardware().appetite(), |engine| engine.appetite());
        let tasks = cut_tasks(&sweep, &pending, Sizing { workers: appetite.calls(threads), appetite });
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cpus_a_worker(backend).min(threads)).build()?;
        let estimate = match &engine {
            Some(engine) => pool.install(|| estimate::measure(&sweep, &pending, &store, &weights, &**engine))?,
            None => estimate::assume(&sweep, &pending, appetite),
        };
        sweep.warn_of_long_cell(&pending);

        let hours = |gpu: bool| (gpu == backend.is_gpu()).then(|| rounded(estimate.seconds / 3600.0));
        let sharers = if backend.is_gpu() { 1.0 } else { threads as f64 };
        let (cells, models) = (sweep.cells.ids.len(), sweep.work.models.len());
        let record = json!({
            "study": sweep.experiment.grid.study.name(),
            "cells": cells,
            "rows": sweep.cells.rows.len(),
            "models": models,
            "out": store.dir().to_string_lossy(),
            "done": cells - pending.cells.len(),
            "missing": pending.cells.len(),
            "models_done": models - pending.models.len(),
            "shards": tasks.iter().filter(|planned| matches!(planned.task, Task::Shard(_))).count(),
            "core_hours": hours(false),
            "gpu_hours": hours(true),
            "threads": threads,
            "minutes_here": engine.is_some().then(|| rounded((estimate.seconds / sharers).max(estimate.longest_training) / 60.0)),
            "memory_mb": megabytes(&sweep, threads),
            "sbatch": self.sbatch(&sweep, &estimate, pending.cells.len(), backend, options.flags(&file)?),
        });
        record::print(&record, self.format)
    }

    /// A job with twice the time that it should need. If that is too little after all, it requeues itself.
    fn sbatch(
        &self,
        sweep: &Sweep,
        estimate: &Estimate,
        cells: usize,
        backend: Backend,
        flags: Option<String>,
    ) -> String {
        let workers =
            ((estimate.seconds / JOB_SECONDS.max(estimate.longest_training)).ceil() as usize).clamp(1, cells.max(1));
        let each = if backend.is_gpu() { 1 } else { workers.min(CORES_A_TASK) };
        let tasks = workers.div_ceil(each).min(MOST_TASKS);
        let minutes =
            (2.0 * (estimate.seconds / (tasks * each) as f64 + estimate.longest_training) / 60.0).ceil() as u64 + 10;
        let mut words = vec!["sbatch".to_owned()];
        words.extend((tasks > 1).then(|| format!("--array=0-{}", tasks - 1)));
        words.extend(backend.is_gpu().then(|| "--gpus=1".to_owned()));
        let cpus = each * cpus_a_worker(backend);
        words.push(format!("--cpus-per-task={cpus}"));
        words.push(format!("--mem={}M", (megabytes(sweep, cpus) * 3 / 2).next_multiple_of(500)));
        words.push(format!("--time={}:{:02}:00", minutes / 60, minutes % 60));
        words.extend(["slurm/sweep.sh".to_owned(), quoted(&self.grid.grid), quoted(self.grid.out())]);
        words.extend(self.grid.settings.iter().map(|setting| format!("--set {}", quoted(setting))));
        words.extend(flags);
        words.join(" ")
    }
}

/// A card needs a few cores for the host's part of the work.
fn cpus_a_worker(backend: Backend) -> usize {
    if backend.is_gpu() { 4 } else { 1 }
}

fn megabytes(sweep: &Sweep, threads: usize) -> u64 {
    (estimate::memory(sweep, threads) / 1e6).ceil() as u64
}

/// To three significant digits.
fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
