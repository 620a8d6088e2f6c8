//! Launching: who runs which task. Threads, MPI ranks and array tasks share one driver, one executor and one store.

mod drive;
#[cfg(feature = "mpi")]
mod mpi;
pub(crate) mod part_folders;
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

pub use drive::Finished;
use pool::WorkerPool;
pub use recompute::recompute;
use schedule::execute;
pub use share::{Share, TaskOf};

use crate::error::refuse;
use crate::execute::Ending;
use crate::machine::{Launch, NodeShare};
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

/// Whether a process works with others through MPI.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// It does if a launcher has started it as one of several.
    Detect,
    /// It does not, whatever started it.
    Alone,
    /// It does, whatever started it.
    Mpi,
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
    /// A worker has stopped answering, for this reason, and its tasks will never end.
    Lost(String),
}

/// The threads or ranks that the schedule hands tasks to.
trait Workers {
    /// How many tasks they do at once.
    fn slots(&self) -> usize;

    /// Whether they can take another task now.
    fn has_room(&self) -> bool;

    /// Starts a task, whose reports will carry `id`.
    fn assign(&mut self, id: usize, task: &Task);

    /// The next report, if one comes within about `wait`.
    fn next_report(&mut self, wait: Duration) -> Option<Report>;

    /// The folders of parts that they write to.
    fn part_folders(&self) -> Vec<String>;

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

/// A process that sends no messages, though its launcher may have started others.
struct Alone(Launch);

impl Launcher for Alone {
    fn node_share(&self) -> NodeShare {
        NodeShare::alone()
    }

    fn spawn_workers(&mut self, pool: WorkerPool, started: &start::Started) -> Result<Box<dyn Workers + '_>> {
        if let (start::Scope::Slice(_, plan, slice), true) = (&started.scope, self.0 != Launch::Single) {
            share::refuse_slice_of_another_rank(&started.store, plan, *slice)?;
        }
        Ok(Box::new(pool))
    }
}

/// Does the request, alone or with the other ranks of an MPI job. Only the process that finishes a run gets it back.
///
/// # Errors
///
/// Refuses if several processes were started that could not share the work, since each would do all of it.
pub fn run(request: &Request, mode: Mode) -> Result<Vec<Finished>> {
    crate::signals::catch()?;
    let launch = Launch::detect();
    if mode != Mode::Alone && request.share.is_none() {
        share::refuse_unshared_array()?;
    }
    match (mode, launch) {
        // MPI is never started on the off chance: outside a launcher that is slow, and can abort.
        (Mode::Alone, _) | (Mode::Detect, Launch::Single) => series::drive_all(request, &mut Alone(launch)),
        (Mode::Detect, Launch::Tasks { size }) => refuse!(
            "srun started {size} tasks without MPI, so each would do all the work. To share it, use `srun --mpi=pmix` \
             (Open MPI) or `srun --mpi=pmi2` (MPICH), or give each task `--task $SLURM_PROCID/{size}`. If each has a \
             grid of its own, add --alone"
        ),
        (Mode::Mpi, _) | (Mode::Detect, Launch::Mpi { .. }) => under_mpi(request, launch),
    }
}

#[cfg(feature = "mpi")]
use mpi::run as under_mpi;

#[cfg(not(feature = "mpi"))]
fn under_mpi(_: &Request, _: Launch) -> Result<Vec<Finished>> {
    let build = crate::words::build_command(true, cfg!(feature = "torch"));
    refuse!(
        "this wmsweep was built without MPI, so every rank would do all the work; in its source folder, build it with \
         `{build}`. Without MPI, `--task I/N` gives a process a slice of the grid, and --alone all of it"
    )
}
