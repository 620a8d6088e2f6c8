//! Real Open MPI, real Slurm and real full disks, each inside namespaces that the test makes.
//!
//! They need root, the `mpi` feature and the packages that `.ci/run` installs:
//! `cargo test --release --features mpi --test e2e cluster:: -- --ignored`

mod disks;
mod mpi;
mod slurm;
#[cfg(feature = "torch")]
mod torch;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::common::{Printed, Sandbox, WMSWEEP, exits, project};

/// A host of its own, on which commands run in the sandbox.
struct Host<'a> {
    sandbox: &'a Sandbox,
    first: Child,
}

impl<'a> Host<'a> {
    fn new(sandbox: &'a Sandbox, name: &str, with_slurm: bool) -> Host<'a> {
        let mut command = sandbox.program("unshare");
        command.args(["--net", "--uts", "--mount-proc", "--pid", "--fork", "--kill-child"]);
        command.arg(project("tests/e2e/cluster/host.sh")).arg(name).args(with_slurm.then(|| sandbox.path("slurm")));
        let mut first = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(first.stdout.take().unwrap()).lines().next();
        let host = Host { sandbox, first };
        assert_eq!(line.map(Result::unwrap).as_deref(), Some("ready"), "the host did not start");
        host
    }

    /// The words that run a program on this host. It stays a child of its caller.
    fn entry(&self) -> String {
        format!("nsenter --target {} --net --uts", self.first.id())
    }

    /// A shell command line on this host, with `$WMSWEEP` and `$SWEEP` (the job script) set.
    fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.program("bash");
        command.args(["-c", &format!("exec {} bash -ec \"$0\"", self.entry()), line]).stdin(Stdio::null());
        command.env("WMSWEEP", WMSWEEP).env("SWEEP", project("slurm/sweep.sh"));
        command.env("SLURM_CONF", self.sandbox.path("slurm/slurm.conf"));
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,tcp"),
            ("OMPI_MCA_btl_tcp_if_include", "lo"),
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ]);
        command
    }

    /// Runs a line, which must end with `status`.
    #[track_caller]
    fn exits(&self, line: &str, status: i32) -> Printed {
        exits(&mut self.command(line), status)
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        drop(self.first.stdin.take());
        let _ = self.first.wait();
    }
}

/// Fails at once, and says why, in a build that cannot run under MPI.
fn need_mpi() {
    if !cfg!(feature = "mpi") {
        panic!("this test needs --features mpi");
    }
}
