//! The torch back end under MPI and as an array.

use super::{Host, need_mpi};
use crate::common::Sandbox;
use crate::torch::built::{assert_agree, undisturbed};

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn ranks_and_arrays_give_the_rows_of_one_process() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::with_slurm(&sandbox, 1, "");
    let expected = undisturbed(&sandbox);
    host.exits("$MPIRUN -n 2 $WMSWEEP run grid.toml --out ranks --backend torch", 0);
    host.exits("sbatch --wait --array=0-2 $SWEEP grid.toml array --backend torch", 0);
    for out in ["ranks", "array"] {
        assert_agree(&sandbox.table(&format!("{out}/results.parquet")), &expected);
    }
}
