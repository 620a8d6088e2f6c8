//! Computing stored cells again on this machine, for the columns that their rows lack.

use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::pool::WorkerPool;
use super::schedule::execute;
use super::start::Resources;
use super::workers::Workers;
use crate::execute::Executor;
use crate::machine::NodeShare;
use crate::placement::Placement;
use crate::plan::{Pending, Sizing, Sweep, cut_tasks};
use crate::store::{Run, Store};
use crate::words::counted;

/// Does the `pending` work of a stored run, on a device that suits its numerics.
pub fn recompute(sweep: &Sweep, store: &Store, run: &Run, pending: &Pending, placement: Placement) -> Result<()> {
    sweep.check_memory()?;
    let node_share = NodeShare::alone();
    let resources = Resources::new(&sweep.experiment, placement, node_share)?;
    let executor = Executor {
        experiment: Arc::clone(&sweep.experiment),
        store: store.clone(),
        part_folder: Store::new_part_folder(),
        evaluator: Arc::clone(&resources.evaluator),
    };
    let mut pool = WorkerPool::new(executor, resources.threads, node_share, sweep.work.peak.0)?;
    let tasks = cut_tasks(sweep, pending, Sizing { workers: pool.slots(), limits: resources.evaluator.batch_limits() });
    info!("computing {} again", counted(pending.cells.len(), "cell"));
    execute(&tasks, &mut pool, &sweep.experiment.grid, store, run)
}
