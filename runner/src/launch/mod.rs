//! Launching: who runs which task. Threads, MPI ranks and array tasks share one driver, one executor and one store.

mod drive;
#[cfg(feature = "mpi")]
mod mpi;
mod pool;
mod progress;
mod recompute;
mod schedule;
mod series;
mod share;
mod start;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;

pub use drive::Finished;
use pool::WorkerPool;
pub use recompute::recompute;
use schedule::execute;
pub use share::{Share, TaskOf};

use crate::execute::Ending;
use crate::machine::{NodeShare, variable};
use crate::options::Options;
use crate::plan::Task;

/// What `wmsweep run` was asked to do.
pub struct Request<'a> {
    /// The grid file, or a folder of them.
    pub grid: PathBuf,
    /// The output folder.
    pub out: PathBuf,
    /// Each `--set`.
    pub settings: Vec<String>,
    /// The options given as flags.
    pub flags: Options,
    /// This process's place in an array, if it is a task of one.
    pub share: Option<Share>,
    /// The request for the folder that this grid is run as a part of.
    pub whole: Option<&'a Request<'a>>,
}

/// What a worker tells the schedule.
#[derive(Debug, Serialize, Deserialize)]
enum Report {
    /// This share of a task is done.
    Progress(usize, f64),
    /// A task has ended.
    Ended(usize, Ending),
    /// A signal has asked the worker's process to stop.
    Signalled,
}

/// Those who do tasks.
trait Workers {
    /// How many tasks they do at once.
    fn slots(&self) -> usize;

    /// Whether they can take another task now.
    fn has_room(&self) -> bool;

    /// Starts a task, whose reports will carry `id`.
    fn assign(&mut self, id: usize, task: &Task);

    /// The next report, if one comes within about `wait`.
    fn next_report(&mut self, wait: Duration) -> Option<Report>;

    /// Tells all running tasks to store what they have and end.
    fn stop(&mut self);
}

/// The processes of a job, as the one that leads them sees it.
trait Launcher {
    /// The leader's share of its machine.
    fn node_share(&self) -> NodeShare;

    /// All workers of the job, the leader's own `pool` among them.
    fn spawn_workers(&mut self, pool: WorkerPool, started: &start::Started) -> Result<Box<dyn Workers + '_>>;
}

/// A process on its own.
struct Alone;

impl Launcher for Alone {
    fn node_share(&self) -> NodeShare {
        NodeShare::alone()
    }

    fn spawn_workers(&mut self, pool: WorkerPool, _: &start::Started) -> Result<Box<dyn Workers + '_>> {
        Ok(Box::new(pool))
    }
}

/// Does the request, alone or with the other ranks of an MPI job. Only the process that finishes a run gets it back.
pub fn run(request: &Request) -> Result<Vec<Finished>> {
    crate::signals::catch()?;
    // MPI is never started on the off chance: outside a launcher that is slow, and can abort.
    let tasks = variable(&["SLURM_STEP_NUM_TASKS", "PMI_SIZE"]);
    let has_pmi = variable(&["PMIX_RANK", "PMI_RANK"]).is_some();
    if variable(&["OMPI_COMM_WORLD_SIZE"]).is_some() || has_pmi && tasks != Some(1) {
        return under_mpi(request);
    }
    if let (Some(tasks @ 2..), None) = (tasks, &request.share) {
        warn!(
            "srun started {tasks} tasks without MPI, so each runs its whole grid; to share one, use `srun --mpi=pmix`"
        );
    }
    series::drive_all(request, &mut Alone)
}

#[cfg(feature = "mpi")]
use mpi::run as under_mpi;

#[cfg(not(feature = "mpi"))]
fn under_mpi(_: &Request) -> Result<Vec<Finished>> {
    let build = crate::words::build_command(true, cfg!(feature = "torch"));
    crate::error::refuse!(
        "this wmsweep was built without MPI, so every rank would do all the work; in its source folder, build it with \
         `{build}`"
    )
}
