//! Stopping an MPI job, also while its ranks have no work or hang.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{Host, need_mpi};
use crate::common::{SMALL, Sandbox};
use crate::faults::{Watched, until};

/// A sandbox whose grid has two endless trainings, and a script `rank` that notes each rank's process id.
fn with_endless_grid() -> Sandbox {
    need_mpi();
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", format!("{SMALL}epochs = 100000000\nseed = [0, 1]"));
    sandbox
        .write("rank", "echo $$ >pid-$OMPI_COMM_WORLD_RANK$PMI_RANK\nexec $WMSWEEP run \"$@\" --out out --threads 1");
    sandbox
}

fn signal_rank(sandbox: &Sandbox, rank: usize, signal: Signal) {
    let read = || fs::read_to_string(sandbox.path(&format!("pid-{rank}"))).ok()?.trim().parse().ok();
    kill_process(Pid::from_raw(until("the rank starts", read)).unwrap(), signal).unwrap();
}

#[test]
#[ignore = "needs root, Slurm and MPI"]
fn the_warning_of_the_time_limit_reaches_the_ranks_of_mpirun() {
    let sandbox = with_endless_grid();
    let host = Host::with_slurm(&sandbox, 1, "");
    for signal in ["USR1", "USR2"] {
        let launcher = "--export=ALL,WMSWEEP_LAUNCHER=$MPIRUN";
        let job = host.submit(&format!("-n 2 {launcher} $SWEEP grid.toml {signal} --log debug"));
        until("both ranks train", || (host.log(&job).matches("training model").count() == 2).then_some(()));
        host.exits(&format!("scancel --batch --signal={signal} {job}"), 0);
        host.logs(&job, "requeueing job");
        assert!(host.log(&job).contains("stopped by a signal"), "{}", host.log(&job));
        assert_eq!(sandbox.files(&format!("{signal}/store/checkpoints")).len(), 2);
        host.exits(&format!("scancel {job}"), 0);
    }
}

#[test]
#[ignore = "needs root and MPI"]
fn a_rank_without_work_stops_the_job() {
    let sandbox = with_endless_grid();
    let host = Host::new(&sandbox, "one");
    // The third rank gets no training.
    let mut job = Watched::spawn(&mut host.command("exec $MPIRUN -n 3 sh rank grid.toml"));
    assert!(job.reaches("training model") && job.reaches("training model"));
    signal_rank(&sandbox, 2, Signal::TERM);
    assert!(job.reaches("To continue") && !job.ends().success());
    assert_eq!(sandbox.files("out/store/checkpoints").len(), 2);

    // Nothing writes to the pipe, so rank 0 never gets as far as handing out work.
    let mut job = Watched::spawn(&mut host.command("mkfifo pipe.toml; exec $MPIRUN -n 2 sh rank pipe.toml"));
    assert!(job.reaches("all ranks have started"));
    signal_rank(&sandbox, 1, Signal::TERM);
    assert!(job.reaches("rank 1 on one was stopped by a signal") && !job.ends().success());
}

#[test]
#[ignore = "needs root and MPI"]
fn a_rank_that_hangs_is_named() {
    let sandbox = with_endless_grid();
    let host = Host::new(&sandbox, "one");
    let mut job = Watched::spawn(&mut host.command("exec $MPIRUN -n 2 sh rank grid.toml"));
    assert!(job.reaches("training model") && job.reaches("training model"));
    signal_rank(&sandbox, 1, Signal::STOP);
    assert!(job.reaches("rank 1 on one does not answer"));
    signal_rank(&sandbox, 0, Signal::TERM);
    assert!(job.reaches("rank 1 on one did not stop") && job.reaches("To continue") && !job.ends().success());
    assert!(!sandbox.files("out/store/checkpoints").is_empty());
}
