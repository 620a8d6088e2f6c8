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

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use mpi::environment::Universe;
use tracing::{error, warn};

use leader::Leader;
use world::World;

use super::drive::Finished;
use super::request::Request;
use super::series::drive_all;
use crate::error::{BadInput, refuse};
use crate::machine::{self, Launch};
use crate::signals;

/// MPI starts and ends within this time on all but the largest jobs.
const SLOW: Duration = Duration::from_secs(60);

/// Long enough for every rank to have left a barrier.
const SETTLE: Duration = Duration::from_millis(100);

/// Takes part in the job that a launcher has started.
pub fn run(request: &Request, launch: Launch) -> Result<Vec<Finished>> {
    let (universe, world) = signals::abandonable(start)?;
    let outcome = check_size(&world, launch).and_then(|()| take_part(&world, request));
    finalize(universe, world, outcome.as_ref().err());
    outcome
}

fn take_part(world: &World, request: &Request) -> Result<Vec<Finished>> {
    if !world.is_leader() {
        // The leader reports every error, and its exit status is the job's.
        worker::serve(world, request);
        return Ok(Vec::new());
    }
    let mut leader = Leader::new(world);
    let outcome = leader.greet(request).and_then(|()| drive_all(request, &mut leader));
    leader.dismiss(outcome.as_ref().err());
    outcome
}

/// Calls `action` on another thread after `wait`, unless what this returns has been dropped by then.
fn after(wait: Duration, action: impl FnOnce() + Send + 'static) -> Sender<()> {
    let (guard, dropped) = channel();
    std::thread::spawn(move || (dropped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout)).then(action));
    guard
}

/// Starts MPI. That waits for every rank, without a word and without end, so a second thread says what it waits for.
fn start() -> Result<(Universe, World)> {
    let _warning = after(SLOW, || {
        warn!(
            "rank {} on {} is waiting for the other ranks to start MPI; one that does not say so too hangs, or does not \
             run wmsweep. If this process is meant to work on its own, add --alone",
            machine::rank().unwrap_or(0),
            machine::host()
        );
    });
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI was started twice")?;
    let world = World::new(universe.world());
    Ok((universe, world))
}

/// Ends MPI, after a job that failed if there is an `error`. If that hangs, the process exits without it.
fn finalize(universe: Universe, world: World, error: Option<&anyhow::Error>) {
    let failure = error.map(|error| (format!("{error:#}"), if error.is::<BadInput>() { 2 } else { 1 }));
    let _deadline = after(SLOW, move || {
        warn!("MPI does not shut down on {}; all finished work is stored", machine::host());
        failure.iter().for_each(|(cause, _)| error!("{cause}"));
        std::process::exit(failure.map_or(0, |(_, status)| status));
    });
    // MPICH 4.0 over UCX's TCP deadlocks if one rank closes its connections while another still polls: the first then
    // waits in PMI, and no longer answers when the second closes its own.
    world.barrier();
    std::thread::sleep(SETTLE);
    drop(world);
    drop(universe);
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
