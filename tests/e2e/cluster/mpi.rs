//! Open MPI's `mpirun`, on one host and on two.

use std::fs;

use rustix::process::Pid;

use super::{Host, need_mpi};
use crate::common::{SMALL, Sandbox};
use crate::faults::{Watched, busy_grid, products, survives_kills};

#[test]
#[ignore = "needs root and Open MPI"]
fn any_number_of_ranks_gives_the_same_bits() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::new(&sandbox, "one");
    sandbox.run(&busy_grid(), "whole");
    for ranks in [1, 2, 5] {
        let printed =
            host.exits(&format!("$MPIRUN -n {ranks} $WMSWEEP run grid.toml --out out{ranks} --mpi --log debug"), 0);
        assert!(products(&sandbox, &format!("out{ranks}")) == products(&sandbox, "whole"), "{ranks} ranks");
        assert_eq!(printed.stderr.matches("training model").count(), 3, "each model is trained once");
        assert_eq!(printed.stdout.matches("rows in").count(), 1);
        (0..ranks).for_each(|rank| printed.says(&[&format!("goes to rank {rank}")]));
    }

    let few = sandbox.run(&format!("{SMALL}epochs = 1\nperiod = [2, 4]"), "whole");
    host.exits("$MPIRUN -n 5 $WMSWEEP run grid.toml --out few", 0);
    assert_eq!(sandbox.table("few/results.parquet"), few);
    let bad = host.exits("$MPIRUN -n 3 $WMSWEEP run grid.toml --out few --set per=2", 2);
    assert_eq!(bad.stderr.matches("--set per=2").count(), 1);
}

#[test]
#[ignore = "needs root and Open MPI"]
fn ranks_share_a_folder_of_grids() {
    need_mpi();
    let sandbox = crate::folders::with_grids();
    let host = Host::new(&sandbox, "one");
    let printed = host.exits("$MPIRUN -n 3 $WMSWEEP run set --out out --log debug", 0);
    assert_eq!(printed.stderr.matches("training model").count(), 2);
    assert_eq!(printed.stdout.matches("3 runs in").count(), 1);
    sandbox.ok("run set --out alone");
    for (run, metric) in [("a", "est_nmse"), ("b", "est_nmse"), ("c", "mean_age")] {
        let stats = |out: &str| sandbox.json(&format!("stats {out} --run {run} --metric {metric}"));
        assert_eq!(stats("out"), stats("alone"));
    }
}

#[test]
#[ignore = "needs root and Open MPI"]
fn ranks_share_the_cpus_of_their_node() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::new(&sandbox, "one");
    let cpus = std::thread::available_parallelism().unwrap().get();
    sandbox.write("grid.toml", "study = 'link'");
    for (ranks, threads) in [(1, cpus), (2, (cpus / 2).max(1))] {
        let printed = host.exits(&format!("$MPIRUN --bind-to none -n {ranks} $WMSWEEP run grid.toml --mpi"), 0);
        printed.says(&[&format!("with {threads} thread")]);
    }
    host.exits("$MPIRUN --bind-to hwthread -n 1 $WMSWEEP run grid.toml --mpi", 0).says(&["with 1 thread each"]);
    host.exits("$MPIRUN -n 2 $WMSWEEP run grid.toml --threads 3", 0).says(&["with 3 threads each"]);
}

#[test]
#[ignore = "needs root and Open MPI"]
fn two_hosts_give_the_same_bits_if_both_see_the_folder() {
    need_mpi();
    let sandbox = Sandbox::new();
    let near = Host::new(&sandbox, "near");
    let far = Host::new(&sandbox, "far");
    near.exits(&format!("ip link add wire type veth peer name wire netns {}", far.first.id()), 0);
    near.exits("ip address add 192.0.2.1/24 dev wire; ip link set wire up", 0);
    far.exits("ip address add 192.0.2.2/24 dev wire; ip link set wire up", 0);
    // In place of ssh. On the far host, `local` is a disk of its own.
    let far_shell = format!("exec {} unshare --mount sh -c \"mount -t tmpfs none $PWD/local; $*\"", far.entry());
    sandbox.write("local/.keep", "").write("far-shell", format!("#!/bin/sh\nshift\n{far_shell}\n"));
    let mpirun = "chmod +x far-shell; export OMPI_MCA_btl_tcp_if_include=wire OMPI_MCA_oob_tcp_if_include=wire
        $MPIRUN --mca plm_rsh_agent $PWD/far-shell --host 192.0.2.1:1,192.0.2.2:2 $WMSWEEP run grid.toml --log debug";

    sandbox.run(&busy_grid(), "whole");
    near.exits(&format!("{mpirun} --out out"), 0).says(&["rank 2 on far", "goes to rank 2", "3 MPI ranks"]);
    assert!(products(&sandbox, "out") == products(&sandbox, "whole"));
    near.exits(&format!("{mpirun} --out local/out"), 2).says(&["2 ranks cannot take part", "on far: it cannot see"]);
    assert!(sandbox.files("local/out/models").is_empty());
}

fn ranks_survive(kills: usize) {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::new(&sandbox, "one");
    let rank = |run: &Watched, random: &mut fastrand::Rng| {
        let ranks = fs::read_to_string(format!("/proc/{0}/task/{0}/children", run.child.id())).ok()?;
        Pid::from_raw(random.choice(ranks.split_whitespace().collect::<Vec<_>>())?.parse().ok()?)
    };
    survives_kills(&sandbox, kills, || host.command("exec $MPIRUN -n 3 $WMSWEEP run grid.toml --out out"), rank);
}

#[test]
#[ignore = "needs root and Open MPI"]
fn a_killed_rank_ends_the_job_and_changes_nothing() {
    ranks_survive(8);
}
