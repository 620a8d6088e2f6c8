//! A user's plant under the launchers. Only the process that starts a run needs its file.

use super::{Host, need_mpi};
use crate::common::Sandbox;
use crate::plants::{SCALAR, TINY_MODEL, grid, with_plant};

/// A sandbox with a grid of three models, which has been run into `whole`.
fn prepared() -> Sandbox {
    let sandbox = with_plant(SCALAR);
    let lines = "seed = [0, 1, 2]\nper = [0.1, 0.3]\nestimator = ['model', 'physics']\nepisodes = 50";
    sandbox.run(&grid("closed-loop", &format!("{TINY_MODEL}{lines}")), "whole");
    sandbox
}

#[test]
#[ignore = "needs root and Open MPI"]
fn ranks_that_cannot_see_the_plant_file_give_the_same_bits() {
    need_mpi();
    let sandbox = prepared();
    sandbox.write("elsewhere/grid.toml", sandbox.read("grid.toml"));
    let run = "$WMSWEEP run grid.toml --out out --log debug";
    let printed = Host::new(&sandbox, "one").exits(&format!("$MPIRUN -n 1 {run} : -n 2 -wdir $PWD/elsewhere {run}"), 0);
    printed.says(&["goes to rank 1", "goes to rank 2"]);
    assert_eq!(sandbox.table("out/results.parquet"), sandbox.table("whole/results.parquet"));
}

#[test]
#[ignore = "needs root and Slurm"]
fn an_array_outlives_its_plant_file() {
    let sandbox = prepared();
    // One task at a time, and each removes the file once it has done its slice.
    sandbox
        .write("job.sh", "#!/bin/sh\nset -e\n\"$WMSWEEP\" run grid.toml --out out --slurm-array\nrm -f plant.toml\n");
    let host = Host::with_slurm(&sandbox, 1, "");
    host.completes(&host.submit("--array=0-2%1 job.sh"));
    assert!(!sandbox.path("plant.toml").exists());
    assert_eq!(sandbox.table("out/results.parquet"), sandbox.table("whole/results.parquet"));
}
