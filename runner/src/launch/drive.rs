//! The course of a run, the same under every launcher: start, do what is missing, collect.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use tracing::info;

use super::start::{Scope, Started};
use super::{Launcher, WorkerPool, Workers, execute};
use crate::collect::{collect, is_up_to_date};
use crate::error::{BadInput, bad_input};
use crate::execute::Executor;
use crate::plan::{Experiment, Pending, Sizing, cut_tasks};
use crate::store::{Run, Store, Survey, advice_on_denial};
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

/// Adds the command that continues to an error that running again may get past.
pub(super) fn resumable(error: anyhow::Error, command: &str) -> anyhow::Error {
    if error.is::<BadInput>() {
        return error;
    }
    if let Some(advice) = advice_on_denial(&error) {
        return bad_input(anyhow!("{error:#}; {advice}"));
    }
    anyhow!("{error:#}\nAll finished work is stored. To continue:\n  {command}")
}

/// Does the work of a run that `began` then, with the processes that `launcher` has.
pub(super) fn drive(started: Started, began: Instant, launcher: &mut dyn Launcher) -> Result<Option<Finished>> {
    let node_share = launcher.node_share();
    let experiment = Arc::clone(&started.sweep.experiment);
    let run = started.run.clone();
    let rows = started.sweep.cells.rows.len();
    let work = || {
        let Started { sweep, store, means, .. } = &started;
        info!(
            "{}: {}, {}; {} on {}",
            run.frozen.name,
            counted(sweep.cells.ids.len(), "cell"),
            counted(sweep.work.models.len(), "model"),
            counted(means.threads, "thread"),
            means.engine.describe()
        );
        let executor = Executor {
            experiment: Arc::clone(&experiment),
            store: store.clone(),
            part_folder: started.part_folder(),
            engine: Arc::clone(&means.engine),
        };
        let pool = WorkerPool::new(executor, means.threads, node_share, sweep.work.peak.0)?;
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
    let Started { sweep, store, run, means, scope } = started;
    let sizing = Sizing { workers: workers.slots(), limits: means.engine.batch_limits() };
    // A grid of a folder reads only where its cells can be, or the folder would take quadratic time.
    let own_folders: Option<BTreeSet<_>> = match &scope {
        Scope::Member(survey) => Some(survey.folders.iter().cloned().chain(workers.part_folders()).collect()),
        Scope::Whole(_) | Scope::Slice(..) => None,
    };
    let mut compute = |pending: Pending| {
        let tasks = cut_tasks(&sweep, &pending, sizing);
        info!("to do: {} and {}", counted(pending.models.len(), "model"), counted(pending.cells.len(), "cell"));
        sweep.warn_of_long_cell(&pending);
        drop(pending);
        execute(&tasks, workers, &sweep.experiment.grid, &store, &run)
    };
    let mut survey: Survey = match scope {
        Scope::Whole(survey) | Scope::Member(survey) => survey,
        Scope::Slice(array, plan, slice) => {
            let stretch = plan.stretch(slice, sweep.all().end);
            let survey = sweep.survey_in(&store, array.folders_to_read(&plan, slice)?)?;
            compute(sweep.pending(&store, &survey, stretch)?)?;
            let done = array.finish(slice)?;
            info!("slice {slice} is done, and so are {} of all {}", count(done), count(plan.slices.len()));
            if done < plan.slices.len() {
                return Ok(false);
            }
            drop(survey);
            // The last task collects, and first mends whatever has been damaged since it was stored.
            sweep.survey(&store)?
        }
    };
    for pass in 0.. {
        let pending = sweep.pending(&store, &survey, sweep.all())?;
        if pending.is_empty() {
            crate::agents::restore(&store, &sweep)?;
            if pass > 0 || !is_up_to_date(&sweep.experiment, &run) {
                collect(&sweep, &store, &run, &survey)?;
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
        drop(survey);
        compute(pending)?;
        survey = match &own_folders {
            Some(folders) => sweep.survey_in(&store, folders.iter().cloned().collect())?,
            None => sweep.survey(&store)?,
        };
    }
    Ok(true)
}
