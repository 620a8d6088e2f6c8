//! The executor: does one task and stores what comes of it. Every launcher runs the same one.

mod call;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Result, bail};
use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use serde::{Deserialize, Serialize};
use tracing::debug;

pub use call::{CALL_ARTIFACT_BYTES, Call, MOST_TABLE_ROWS};

use crate::experiment::Experiment;
use crate::store::{ArtifactKind, Store, WriteError};
use crate::study::{Evaluator, STORE_EVERY, Stopped, TaskContext};

/// How often a shard's failed calls are halved. It bounds the retries where every cell fails.
const HALVINGS: usize = 32;

/// What a worker is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// Train the model of the cell at each of these grid points.
    Train(Vec<u32>),
    /// Compute some cells.
    Shard {
        /// Their grid points.
        points: Vec<u32>,
        /// Those of them whose stored row is feasible, ascending.
        admitted: Vec<u32>,
    },
}

/// How a task ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// All of it is stored.
    Done,
    /// It was told to stop; what it had finished is stored.
    Stopped,
    /// It failed, for a reason that need not touch other tasks.
    Failed(String),
    /// The store cannot be written.
    Unstorable(String),
}

/// Does tasks of one experiment.
pub struct Executor {
    /// What the tasks belong to.
    pub experiment: Arc<Experiment>,
    /// Where results go.
    pub store: Store,
    /// The folder of parts that this process writes to.
    pub part_folder: String,
    /// What computes.
    pub evaluator: Arc<dyn Evaluator>,
}

impl Executor {
    /// Does a task, until `stop` is set. `progress` is told the share that is done.
    pub fn run(&self, task: &Task, stop: &AtomicBool, progress: &(dyn Fn(f64) + Sync)) -> Ending {
        let grid = &self.experiment.grid;
        let context = TaskContext { store: &self.store, tables: &grid.tables, stop, progress };
        let done = without_panic(|| match task {
            Task::Train(points) => {
                let cells: Vec<_> = points.iter().map(|&point| grid.cell(point)).collect();
                self.evaluator.make(ArtifactKind::Model, &cells, &context)
            }
            Task::Shard { points, admitted } => self.shard(points, admitted, &context),
        });
        match done {
            Ok(()) => Ending::Done,
            Err(error) if error.is::<Stopped>() => Ending::Stopped,
            Err(error) if error.is::<WriteError>() => Ending::Unstorable(format!("{error:#}")),
            Err(error) => Ending::Failed(format!("{error:#} (on {})", crate::machine::host())),
        }
    }

    /// Computes a shard in short calls. One that fails is halved, so that a bad cell takes no others with it.
    fn shard(&self, points: &[u32], admitted: &[u32], context: &TaskContext) -> Result<()> {
        debug!("computing a shard of {} cells", points.len());
        let call_context = TaskContext { progress: &|_| {}, ..*context };
        let limits = self.evaluator.batch_limits();
        let mut finished = Vec::new();
        let mut stored_at = Instant::now();
        let mut ending = Ok(());
        let mut call = Call::default();
        let mut halvings = 0;
        for (taken, &point) in (1..).zip(points) {
            call.push(&self.experiment, point, admitted);
            let takes = |&next: &u32| {
                let wants_more = !call.is_long_enough(limits) || call.should_take(&self.experiment, next);
                wants_more && call.has_room_for(&self.experiment, next, limits)
            };
            if points.get(taken).is_some_and(takes) {
                continue;
            }
            let mut calls = vec![std::mem::take(&mut call)];
            let started = Instant::now();
            while let Some(mut call) = calls.pop() {
                match without_panic(|| call.compute(&*self.evaluator, &call_context)) {
                    Ok(rows) => finished.push(rows),
                    Err(error) if call.can_be_halved() && halvings < HALVINGS && !error.is::<Stopped>() => {
                        halvings += 1;
                        calls.extend([call.split_off_half(), call]);
                    }
                    Err(error) => ending = ending.and(Err(error)),
                }
            }
            if context.stop.load(Ordering::Relaxed) && taken < points.len() {
                ending = ending.and(Err(Stopped.into()));
                break;
            }
            if stored_at.elapsed() + started.elapsed() > STORE_EVERY {
                self.store_part(&std::mem::take(&mut finished))?;
                stored_at = Instant::now();
            }
            (context.progress)(taken as f64 / points.len() as f64);
        }
        self.store_part(&finished).and(ending)
    }

    fn store_part(&self, rows: &[RecordBatch]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        self.store.write_part(&self.part_folder, &concat_batches(&first.schema(), rows)?)
    }
}

/// A panic is a bug, but it should cost one task and not the whole job.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        bail!("a bug in wmsweep: {}", text.unwrap_or("a panic"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_on_any_thread_becomes_an_error_with_its_message() {
        let outcome = super::without_panic(|| Ok(rayon::join(|| (), || panic!("lane {} is lost", 3))));
        assert_eq!(outcome.unwrap_err().to_string(), "a bug in wmsweep: lane 3 is lost");
    }
}
