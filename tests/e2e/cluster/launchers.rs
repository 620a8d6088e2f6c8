//! Whatever starts several processes, they share the work or are refused. One that is on its own is not taken for a rank.

use super::{Host, MPI, MPICH, OPEN_MPI, need_mpi};
use crate::common::{SMALL, Sandbox, WMSWEEP};

/// A sandbox with a grid of two models, and its results in `whole`.
pub fn with_grid() -> Sandbox {
    need_mpi();
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SMALL}epochs = 1\nseed = [0, 1]\nperiod = [2, 4]"), "whole");
    sandbox
}

impl Host<'_> {
    /// Runs a line that computes the grid into `out`, and checks that all of it was done, and done once.
    #[track_caller]
    pub(super) fn shares(&self, line: &str, said: &str) {
        let printed = self.exits(&format!("rm -rf out; export WMSWEEP_OUT=out WMSWEEP_LOG=debug; {line}"), 0);
        let log = printed.stdout + &printed.stderr;
        assert!(log.contains(said) && log.matches("training model").count() == 2, "{line}\n{log}");
        assert_eq!(self.sandbox.table("out/results.parquet"), self.sandbox.table("whole/results.parquet"));
    }

    /// Runs a line that must be refused before anything is written.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        self.exits(&format!("export WMSWEEP_OUT=refused; {line}"), 2).says(words);
        assert!(!self.sandbox.path("refused").exists(), "{line}");
    }
}

#[test]
#[ignore = "needs root, Slurm and MPI"]
fn ranks_share_the_work_inside_a_slurm_job() {
    let sandbox = with_grid();
    let host = Host::with_slurm(&sandbox, 1, "");
    host.shares("salloc -n 3 $MPIRUN -n 3 $WMSWEEP run grid.toml", "3 MPI ranks");
    host.shares(&format!("srun -n 2 --mpi={} $WMSWEEP run grid.toml", MPI.plugin), "2 MPI ranks");
    host.shares("sbatch --wait -n 2 -o log $SWEEP grid.toml; cat log", "2 MPI ranks");
}

#[test]
#[ignore = "needs root, Slurm, Open MPI and MPICH"]
fn processes_that_cannot_share_the_work_are_refused() {
    let sandbox = with_grid();
    let host = Host::with_slurm(&sandbox, 1, "");
    // The other library's launcher leaves each rank alone in its world.
    let other = if MPI.mpirun == MPICH.mpirun { OPEN_MPI } else { MPICH };
    let alone = ["started 2 processes", "has joined only 1"];
    host.refuses(&format!("{} -n 2 $WMSWEEP run grid.toml", other.mpirun), &alone);
    if MPI.plugin == "pmi2" {
        host.refuses("srun -n 2 --mpi=pmix $WMSWEEP run grid.toml", &alone);
    }
    host.refuses("srun -n 2 --mpi=none $WMSWEEP run grid.toml", &["2 tasks without MPI"]);

    let array = "sbatch --wait --array=0-1%1 --open-mode=append";
    let line = format!(
        "{array} -o refusal --wrap '$WMSWEEP run grid.toml' || {{ status=$?; cat refusal >&2; exit $status; }}"
    );
    host.refuses(&line, &["one of 2 tasks of a Slurm array"]);
    host.shares(&format!("{array} -o log --wrap '$WMSWEEP run grid.toml --slurm-array'; cat log"), "2 of all 2");
}

#[test]
#[ignore = "needs root and MPI"]
fn ranks_that_disagree_are_refused() {
    let sandbox = with_grid();
    let host = Host::new(&sandbox, "one");
    let ranks = |first: &str, second: &str| format!("$MPIRUN -n 1 {first} : -n 1 {second}");
    let run = "$WMSWEEP run grid.toml";
    let seeds = [0, 1].map(|seed| format!("{run} --set seed={seed}"));
    host.refuses(&ranks(&seeds[0], &seeds[1]), &["rank 1 on one has the arguments `run grid.toml --set seed=1`"]);
    host.refuses(&ranks(run, &format!("env WMSWEEP_OUT=other {run}")), &["WMSWEEP_OUT `other`"]);
    sandbox.write("elsewhere/grid.toml", "study = 'link'");
    host.refuses(&ranks(run, &format!("env -C elsewhere {run}")), &["the grid file"]);

    host.shares(&ranks(&format!("{run} --threads 1"), &format!("{run} --threads=2")), "with 1 to 2 threads each");
    host.exits(&ranks(&format!("{} --alone --out a", seeds[0]), &format!("{} --alone --out b", seeds[1])), 0);
    assert_eq!(
        ["a", "b"].map(|out| sandbox.table(&format!("{out}/results.parquet")).numbers("seed")),
        [[0.; 2], [1.; 2]]
    );
}

#[test]
#[ignore = "needs root, Slurm and MPI"]
fn an_interactive_shell_and_a_given_task_are_no_ranks() {
    let sandbox = with_grid();
    let host = Host::with_slurm(&sandbox, 1, &format!("MpiDefault={}", MPI.plugin));
    host.shares("srun -n 2 sh -c '$WMSWEEP run grid.toml --task $SLURM_PROCID/2'", "2 of all 2");
    host.exits("srun -n 2 $WMSWEEP run grid.toml --task 0/2", 2).says(&["another process", "add --mpi"]);
    host.shares("srun -n 2 $WMSWEEP run grid.toml --task 0/1 --mpi", "2 MPI ranks");

    // `script` gives srun a terminal. Only task 0 gets one from srun, and the other shells end at once.
    let in_shell = |typed: &str| {
        sandbox.write("shell.sh", format!("[ -t 0 ] || exit 0\n{typed}\nexit $?"));
        "script -qec 'srun -n 2 --pty sh shell.sh' /dev/null"
    };
    host.shares(in_shell("$WMSWEEP run grid.toml"), "4 cells, 2 models;");
    host.shares(in_shell("srun --overlap -n 2 sh -c '$WMSWEEP run grid.toml; true'"), "2 MPI ranks");
    host.shares(in_shell("sbatch --wait -o log --wrap '$WMSWEEP run grid.toml'; cat log"), "4 cells, 2 models;");
    let direct = host.exits("script -qec 'srun -n 2 --pty $WMSWEEP run grid.toml --out direct' /dev/null", 0);
    assert!(direct.stdout.contains("2 MPI ranks"), "{}", direct.stdout);
}

#[test]
#[ignore = "needs root and MPI"]
fn the_binary_knows_where_its_mpi_library_lies() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::new(&sandbox, "one");
    let run_path = host.exits(&format!("readelf --dynamic '{WMSWEEP}' | grep PATH || true"), 0).stdout;
    let flags = host.exits(&format!("{} -show", MPI.mpicc), 0).stdout;
    let folders: Vec<_> = flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-L")).collect();
    assert!(!folders.is_empty(), "{flags}");
    for folder in folders {
        let is_listed = run_path.split(['[', ':', ']']).any(|listed| listed == folder);
        assert_eq!(is_listed, !folder.ends_with("-linux-gnu"), "{folder} in {run_path}");
    }
}
