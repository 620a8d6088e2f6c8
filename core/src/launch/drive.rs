//! The course of a run, the same under every launcher: start, do what is missing, collect.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tracing::info;

use super::pool::WorkerPool;
use super::schedule::execute;
use super::start::{Scope, Started, resumable};
use super::workers::Workers;
use crate::collect::{collect, is_up_to_date};
use crate::execute::Executor;
use crate::experiment::Experiment;
use crate::machine::NodeShare;
use crate::plan::{Pending, Sizing, Sweep, cut_tasks};
use crate::signals;
use crate::store::{Run, Store, StoreIndex};
use crate::study::{Evaluator, TaskContext};
use crate::words::{count, counted};

/// Work that is found missing again after so many passes is being lost as fast as it is done.
const PASSES: usize = 3;

/// A run whose tables are written.
pub struct Finished {
    /// Its grid.
    pub experiment: Arc<Experiment>,
    /// Its folder.
    pub run: Run,
    /// The rows of its results.
    pub rows: usize,
    /// The folders of parts that its workers were given.
    pub(super) part_folders: Vec<String>,
}

/// The processes of a job, as the one that leads them sees it.
pub(super) trait Launcher {
    /// The leader's share of its machine.
    fn node_share(&self) -> NodeShare;

    /// All workers of the job, the leader's own `pool` among them.
    fn spawn_workers(&mut self, pool: WorkerPool, started: &Started) -> Result<Box<dyn Workers + '_>>;
}

/// Does the work of a run that `began` then, with the processes that `launcher` has.
pub(super) fn drive(started: Started, began: Instant, launcher: &mut dyn Launcher) -> Result<Option<Finished>> {
    let node_share = launcher.node_share();
    let experiment = Arc::clone(&started.sweep.experiment);
    let run = started.run.clone();
    let rows = started.sweep.cells.rows.len();
    let work = || {
        let Started { sweep, store, resources, .. } = &started;
        info!(
            "{}: {}, {}; {} on {}",
            run.frozen.name,
            counted(sweep.cells.ids.len(), "cell"),
            counted(sweep.work.models.len(), "model"),
            counted(resources.threads, "thread"),
            resources.evaluator.describe()
        );
        let executor = Executor {
            experiment: Arc::clone(&experiment),
            store: store.clone(),
            part_folder: started.part_folder(),
            evaluator: Arc::clone(&resources.evaluator),
        };
        let pool = WorkerPool::new(executor, resources.threads, node_share, sweep.work.peak.0)?;
        let mut workers = launcher.spawn_workers(pool, &started)?;
        Ok((finish(started, &mut *workers)?, workers.part_folders()))
    };
    let (collected, part_folders) = work().map_err(|error| resumable(error, &run.manifest.command))?;
    info!("done in {:.1} s", began.elapsed().as_secs_f64());
    Ok(collected.then_some(Finished { experiment, run, rows, part_folders }))
}

impl Started {
    /// The folder that a process of this run writes its parts to.
    pub fn part_folder(&self) -> String {
        match &self.scope {
            Scope::Whole(_) | Scope::Member(_) => Store::new_part_folder(),
            Scope::Slice(array, _, slice) => array.part_folder(*slice),
        }
    }
}

/// Does this process's work, and says whether it fell to it to collect.
fn finish(started: Started, workers: &mut dyn Workers) -> Result<bool> {
    let Started { sweep, store, run, resources, scope } = started;
    let sizing = Sizing { workers: workers.slots(), limits: resources.evaluator.batch_limits() };
    // A grid of a folder reads only where its cells can be, or the folder would take quadratic time.
    let own_folders: Option<BTreeSet<_>> = match &scope {
        Scope::Member(stored) => Some(stored.folders.iter().cloned().chain(workers.part_folders()).collect()),
        Scope::Whole(_) | Scope::Slice(..) => None,
    };
    let mut compute = |pending: Pending| {
        let tasks = cut_tasks(&sweep, &pending, sizing);
        info!("to do: {} and {}", counted(pending.models.len(), "model"), counted(pending.cells.len(), "cell"));
        sweep.warn_of_long_cell(&pending);
        drop(pending);
        execute(&tasks, workers, &sweep.experiment.grid, &store, &run)
    };
    let mut stored: StoreIndex = match scope {
        Scope::Whole(stored) | Scope::Member(stored) => stored,
        Scope::Slice(array, plan, slice) => {
            let stretch = plan.stretch(slice, sweep.all().end);
            let stored = sweep.index_in(&store, array.folders_to_read(&plan, slice)?)?;
            compute(sweep.pending(&store, &stored, stretch)?)?;
            let done = array.finish(slice)?;
            info!("slice {slice} is done, and so are {} of all {}", count(done), count(plan.slices.len()));
            if done < plan.slices.len() {
                return Ok(false);
            }
            drop(stored);
            // The last task collects, and first mends whatever has been damaged since it was stored.
            sweep.index(&store)?
        }
    };
    for pass in 0.. {
        let pending = sweep.pending(&store, &stored, sweep.all())?;
        if pending.is_empty() {
            restore_artifacts(&sweep, &store, &*resources.evaluator)?;
            if pass > 0 || !is_up_to_date(&sweep.experiment, &run) {
                collect(&sweep, &store, &run, &stored)?;
            } else {
                info!("nothing to do: everything is stored and collected");
            }
            break;
        }
        ensure!(
            pass < PASSES,
            "what is written to {} does not stay there; check that file system",
            store.dir().display()
        );
        drop(stored);
        compute(pending)?;
        stored = match &own_folders {
            Some(folders) => sweep.index_in(&store, folders.iter().cloned().collect())?,
            None => sweep.index(&store)?,
        };
    }
    Ok(true)
}

/// Makes the artifacts that were made on demand, and that the store has lost since its cells were computed.
fn restore_artifacts(sweep: &Sweep, store: &Store, evaluator: &dyn Evaluator) -> Result<()> {
    let grid = &sweep.experiment.grid;
    let context = TaskContext { store, tables: &grid.tables, stop: &AtomicBool::new(false), progress: &|_| {} };
    sweep.work.on_demand.par_iter().try_for_each(|(artifact, &point)| {
        signals::check()?;
        evaluator.make(artifact.kind, &[grid.cell(point)], &context)
    })
}
