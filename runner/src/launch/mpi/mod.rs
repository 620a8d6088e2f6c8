//! MPI: rank 0 plans, hands tasks to all ranks on demand (itself included), and collects.
//!
//! Messages carry grid points and reports; models and rows travel through the store. Only each rank's main thread
//! calls MPI, and it polls between naps, because a blocking call spins on a core that the work needs.

mod invocation;
mod leader;
mod messages;
mod watchdog;
mod worker;
mod world;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use mpi::environment::Universe;
use tracing::warn;

use leader::Leader;
use world::World;

use super::series::drive_all;
use super::{Finished, Request};
use crate::error::refuse;
use crate::machine::{self, Launch};
use crate::signals;

/// MPI starts within this time on all but the largest jobs.
const SLOW_START: Duration = Duration::from_secs(60);

/// Takes part in the job that a launcher has started.
pub fn run(request: &Request, launch: Launch) -> Result<Vec<Finished>> {
    let (_universe, world) = signals::abandonable(start)?;
    check_size(&world, launch)?;
    if !world.is_leader() {
        // The leader reports every error, and its exit status is the job's.
        worker::serve(&world, request);
        return Ok(Vec::new());
    }
    let mut leader = Leader::new(&world);
    let outcome = leader.greet(request).and_then(|()| drive_all(request, &mut leader));
    leader.dismiss(outcome.as_ref().err());
    outcome
}

/// Starts MPI. That waits for every rank, without a word and without end, so a second thread says what it waits for.
fn start() -> Result<(Universe, World)> {
    let (started, starting) = channel::<()>();
    std::thread::spawn(move || {
        if starting.recv_timeout(SLOW_START) == Err(RecvTimeoutError::Timeout) {
            warn!(
                "rank {} on {} is waiting for the other ranks to start MPI; one that does not say so too hangs, or \
                 does not run wmsweep. If this process is meant to work on its own, add --alone",
                machine::rank().unwrap_or(0),
                machine::host()
            );
        }
    });
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI was started twice")?;
    let world = World::new(universe.world());
    drop(started);
    Ok((universe, world))
}

/// A library that does not understand its launcher starts each process as a job of one rank.
fn check_size(world: &World, launch: Launch) -> Result<()> {
    let launched = launch.size().unwrap_or_else(|| machine::rank().map_or(1, |rank| rank + 1));
    if world.size() >= launched {
        return Ok(());
    }
    let version = mpi::environment::library_version().unwrap_or_default();
    let library = version.split([',', '\n', '\0']).next().unwrap_or_default().split_whitespace().collect::<Vec<_>>();
    refuse!(
        "the launcher started {launched} processes, but MPI ({}) has joined only {}, so each would do all the work. Use \
         that library's own mpirun, or `srun --mpi=pmix` for Open MPI and `srun --mpi=pmi2` for MPICH; \
         slurm/sweep.sh takes the type from SLURM_MPI_TYPE",
        library.join(" "),
        world.size()
    )
}
