//! `slurm/sweep.sh` at sites and in sessions that differ from the plainest.

use super::launchers::with_grid;
use super::{Host, need_mpi, slow_grid};
use crate::common::Sandbox;

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn every_way_to_ask_for_tasks_gives_as_many_ranks() {
    let sandbox = with_grid();
    let host = Host::with_slurm(&sandbox, 2, "");
    let shapes = [
        ("--nodes=2 --ntasks-per-node=1", 2),
        ("--nodes=2", 2),
        ("--nodes=1-2 --ntasks-per-node=2", 4),
        ("--ntasks-per-node=2", 2),
        ("--nodes=2 --ntasks=3 --ntasks-per-node=2", 3),
    ];
    for (shape, ranks) in shapes {
        host.shares(
            &format!("sbatch --wait -o log {shape} $SWEEP grid.toml; cat log; rm log"),
            &format!("{ranks} MPI ranks"),
        );
    }
}

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn a_job_forgets_the_job_that_it_was_submitted_from() {
    let sandbox = with_grid();
    let host = Host::with_slurm(&sandbox, 2, "");
    let parents = [
        "salloc --ntasks-per-node=2 --mem-per-cpu=1 --gpus=1",
        "srun -n 1 -c 2 --mem=1 --gpus=1 --mpi=pmix",
        "srun -n 2 --mpi=pmi2 --cpu-bind=map_cpu:0,1 env -u SLURM_MPI_TYPE",
        "sbatch --wait --array=4-5%1 -n 2 -o /dev/null",
    ];
    for parent in parents {
        for (shape, said) in [("", "4 cells, 2 models"), ("-n 3 --mem=900", "3 MPI ranks")] {
            let submit =
                format!("mkdir once 2>/dev/null || exit 0\nsbatch --parsable -o log {shape} $SWEEP grid.toml >id");
            sandbox.write("submit.sh", format!("#!/bin/sh\n{submit}"));
            let wait = "while squeue --noheader --jobs=$(cat id) | grep -q .; do sleep 0.2; done";
            host.shares(&format!("chmod +x submit.sh; {parent} ./submit.sh; {wait}; cat log; rm -r log once"), said);
        }
    }
}

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn the_sites_or_the_users_mpi_plugin_is_left_alone() {
    let sandbox = with_grid();
    sandbox.write("show-plugin", "#!/bin/sh\necho $SLURM_MPI_TYPE");
    let host = Host::with_slurm(&sandbox, 1, "MpiDefault=pmi2");
    for (choice, plugin) in [("", "pmi2"), ("SLURM_MPI_TYPE=pmix_v4", "pmix_v4")] {
        let line =
            format!("chmod +x show-plugin; {choice} WMSWEEP=./show-plugin sbatch -Q --wait -n 2 -o {plugin} $SWEEP");
        host.exits(&line, 0);
        assert_eq!(sandbox.read(plugin), format!("{plugin}\n{plugin}\n").as_bytes());
    }
}

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn a_job_that_is_pre_empted_with_a_grace_time_is_requeued() {
    need_mpi();
    let sandbox = Sandbox::new();
    let partitions = "PartitionName=low Nodes=ALL PriorityTier=0 GraceTime=600";
    let host = Host::with_slurm(
        &sandbox,
        1,
        &format!("PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n{partitions}"),
    );
    let expected = sandbox.run(&slow_grid(), "whole");
    let job = host.submit("--partition=low --ntasks=2 $SWEEP grid.toml out --log debug");
    host.logs(&job, "training model");
    host.submit("--ntasks=4 --wrap true");
    host.logs(&job, "pre-empted; requeueing");
    host.restarts(&job);
    host.completes(&job);
    assert!(host.log(&job).contains("resuming model"), "{}", host.log(&job));
    assert_eq!(sandbox.table("out/results.parquet"), expected);
}

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn a_step_that_srun_never_started_is_tried_again_and_never_counts_as_done() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::with_slurm(&sandbox, 1, "");
    let expected = sandbox.run(&format!("{}period = [2, 4]", crate::common::SMALL), "whole");
    // This srun does nothing the first time, and exits with 0.
    sandbox.write("srun", "#!/bin/sh\n[ -e refused ] && PATH=${PATH#*:} exec srun \"$@\"\ntouch refused\n");
    let submit = || {
        let command =
            "chmod +x srun; PATH=$PWD:$PATH sbatch --parsable --output=job-%A.log --ntasks=2 $SWEEP grid.toml out";
        host.exits(command, 0).stdout.trim().to_owned()
    };
    let job = submit();
    host.completes(&job);
    assert!(host.log(&job).contains("srun started no task; trying again"), "{}", host.log(&job));
    assert_eq!(sandbox.table("out/results.parquet"), expected);

    sandbox.write("srun", "#!/bin/sh\n");
    let job = submit();
    assert_eq!(host.ends(&job), ["FAILED"]);
    assert!(host.log(&job).contains("srun started no task; submit the job again"), "{}", host.log(&job));
}
