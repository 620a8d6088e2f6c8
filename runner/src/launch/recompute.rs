//! Computing stored cells again on this machine, for the columns that their rows lack.

use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::start::Means;
use super::{WorkerPool, Workers, execute};
use crate::backend::Backend;
use crate::execute::Executor;
use crate::machine::NodeShare;
use crate::options::Options;
use crate::plan::{Pending, Sizing, Sweep, cut_tasks};
use crate::store::{Run, Store};
use crate::words::counted;

/// Does the `pending` work of a stored run, on the back end that it was started with.
pub fn recompute(sweep: &Sweep, store: &Store, run: &Run, pending: &Pending) -> Result<()> {
    sweep.check_memory()?;
    let node_share = NodeShare::alone();
    let means = Means::new(Options::default().layered(None)?, Backend::of(&run.frozen.numerics)?, node_share)?;
    let executor = Executor {
        experiment: Arc::clone(&sweep.experiment),
        store: store.clone(),
        part_folder: Store::new_part_folder(),
        engine: Arc::clone(&means.engine),
    };
    let mut pool = WorkerPool::new(executor, means.threads, node_share, sweep.work.peak.0)?;
    let tasks = cut_tasks(sweep, pending, Sizing { workers: pool.slots(), limits: means.engine.batch_limits() });
    info!("computing {} again", counted(pending.cells.len(), "cell"));
    execute(&tasks, &mut pool, &sweep.experiment.grid, store, run)
}
