//! Launching: who runs which task. Threads, MPI ranks and array tasks share one driver, one executor and one store.

mod drive;
#[cfg(feature = "mpi")]
mod mpi;
pub mod part_folders;
mod pool;
mod preflight;
mod progress;
mod recompute;
mod request;
mod schedule;
mod series;
mod share;
mod start;
mod workers;

use anyhow::Result;

pub use drive::Finished;
pub use preflight::Preflight;
pub use recompute::recompute;
pub use request::{Request, RunOptions};
pub use share::{Share, TaskOf};

use self::drive::Launcher;
use self::pool::WorkerPool;
use self::workers::Workers;
use crate::error::refuse;
use crate::machine::{Launch, NodeShare};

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
fn under_mpi(request: &Request, _: Launch) -> Result<Vec<Finished>> {
    let build = &request.mpi_build_command;
    refuse!(
        "this wmsweep was built without MPI, so every rank would do all the work; in its source folder, build it with \
         `{build}`. Without MPI, `--task I/N` gives a process a slice of the grid, and --alone all of it"
    )
}
