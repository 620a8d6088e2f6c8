//! `wmsweep plan`.

use anyhow::Result;
use serde_json::json;
use tracing::warn;
use wmsweep_analysis::output::Format;
use wmsweep_kernels::{CpuEngine, Engine, InstructionSet};

use super::{GridArgs, record};
use crate::backend::Backend;
use crate::grid::GridFile;
use crate::machine;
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
        let engine = match backend.open(0) {
            Err(error) if backend.is_gpu() => {
                warn!("no estimate of the time, since the device cannot be measured here: {error:#}");
                None
            }
            engine => Some(engine?),
        };
        let sweep = Sweep::asked(&file, experiment)?;
        sweep.check_memory()?;
        let pending = sweep.pending(&store, &sweep.survey(&store)?, sweep.all())?;

        let appetite = engine
            .as_ref()
            .map_or_else(|| CpuEngine::new(InstructionSet::best()).appetite(), |engine| engine.appetite());
        let (rate, workers) = (backend.nominal_rate(), if appetite.call_per_thread { threads } else { 1 });
        let tasks = cut_tasks(&sweep, &pending, Sizing { workers, rate, appetite });
        let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        let measure = |engine: &dyn Engine| {
            one_core.install(|| estimate::measure(&sweep, &pending, &store, &weights, engine, rate))
        };
        let estimate = engine.as_deref().map(measure).transpose()?;

        let hours = |gpu: bool| {
            estimate.as_ref().filter(|_| gpu == backend.is_gpu()).map(|time| rounded(time.seconds / 3600.0))
        };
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
            "minutes_here": estimate.as_ref().map(|time| rounded((time.seconds / sharers).max(time.longest_training) / 60.0)),
            "memory_mb": megabytes(&sweep, threads),
            "sbatch": estimate.as_ref().map(|time| self.sbatch(&sweep, time, pending.cells.len(), backend)),
        });
        record::print(&record, self.format)
    }

    /// A job with twice the time that it should need. If that is too little after all, it requeues itself.
    fn sbatch(&self, sweep: &Sweep, estimate: &Estimate, cells: usize, backend: Backend) -> String {
        let workers =
            ((estimate.seconds / JOB_SECONDS.max(estimate.longest_training)).ceil() as usize).clamp(1, cells.max(1));
        let each = if backend.is_gpu() { 1 } else { workers.min(CORES_A_TASK) };
        let tasks = workers.div_ceil(each).min(MOST_TASKS);
        let minutes =
            (2.0 * (estimate.seconds / (tasks * each) as f64 + estimate.longest_training) / 60.0).ceil() as u64 + 10;
        let mut words = vec!["sbatch".to_owned()];
        words.extend((tasks > 1).then(|| format!("--array=0-{}", tasks - 1)));
        // libtorch and its CUDA libraries take gigabytes of their own.
        let library = if backend == Backend::Cpu { 0 } else { 4000 };
        words.push(if backend.is_gpu() {
            "--gpus-per-task=1 --cpus-per-task=4".to_owned()
        } else {
            format!("--cpus-per-task={each}")
        });
        words.push(format!("--mem={}M", (megabytes(sweep, each) * 3 / 2 + library).next_multiple_of(500)));
        words.push(format!("--time={}:{:02}:00", minutes / 60, minutes % 60));
        words.extend(["slurm/sweep.sh".to_owned(), quoted(&self.grid.grid), quoted(self.grid.out())]);
        words.extend(self.grid.settings.iter().map(|setting| format!("--set {}", quoted(setting))));
        words.extend(backend.flags());
        words.join(" ")
    }
}

fn megabytes(sweep: &Sweep, threads: usize) -> u64 {
    (estimate::memory(sweep, threads) / 1e6).ceil() as u64
}

/// To three significant digits.
fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
