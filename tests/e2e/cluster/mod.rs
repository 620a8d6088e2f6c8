//! Real MPI, real Slurm and real full disks, each inside namespaces that the test makes.
//!
//! They need root, the `mpi` feature and the packages that `.ci/run` installs:
//! `MPICC=mpicc.openmpi cargo test --release --features mpi --test e2e cluster:: -- --ignored`
//!
//! Those in `launchers` and `stops` take the launcher of the library that the binary is linked to, and `.ci/run` runs
//! them again with MPICH.

mod disks;
mod launchers;
mod mpi;
mod plants;
mod script;
mod slurm;
mod stops;
#[cfg(feature = "torch")]
mod torch;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::common::{Printed, SMALL, Sandbox, WMSWEEP, exits, project};
use crate::faults::{PATIENCE, until};

/// An MPI library's programs, by the names that Debian's alternatives have no say in.
struct Library {
    mpicc: &'static str,
    mpirun: &'static str,
    /// The plugin with which `srun` starts its ranks.
    plugin: &'static str,
}

const OPEN_MPI: Library = Library { mpicc: "mpicc.openmpi", mpirun: "mpirun.openmpi", plugin: "pmix" };
const MPICH: Library = Library { mpicc: "mpicc.mpich", mpirun: "mpiexec.mpich", plugin: "pmi2" };

/// The library that the binary is linked to.
static MPI: LazyLock<Library> = LazyLock::new(|| {
    let libraries = exits(Command::new("ldd").arg(WMSWEEP), 0).stdout;
    if libraries.contains("libmpich") { MPICH } else { OPEN_MPI }
});

/// A host of its own, on which commands run in the sandbox.
struct Host<'a> {
    sandbox: &'a Sandbox,
    first: Child,
}

impl<'a> Host<'a> {
    /// A host without Slurm.
    fn new(sandbox: &'a Sandbox, name: &str) -> Host<'a> {
        Host::start(sandbox, &[name])
    }

    /// A host that runs a Slurm cluster of so many `nodes`. `settings` are further lines of slurm.conf.
    fn with_slurm(sandbox: &'a Sandbox, nodes: usize, settings: &str) -> Host<'a> {
        Host::start(sandbox, &["host", sandbox.path("slurm").to_str().unwrap(), &nodes.to_string(), settings])
    }

    fn start(sandbox: &'a Sandbox, arguments: &[&str]) -> Host<'a> {
        let mut command = sandbox.program("unshare");
        command.args(["--net", "--uts", "--mount-proc", "--pid", "--fork", "--kill-child"]);
        command.arg(project("tests/e2e/cluster/host.sh")).args(arguments);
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

    /// A shell command line on this host, with `$WMSWEEP`, `$SWEEP` (the job script) and `$MPIRUN` set.
    fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.program("bash");
        command.args(["-c", &format!("exec {} bash -ec \"$0\"", self.entry()), line]).stdin(Stdio::null());
        command.env("WMSWEEP", WMSWEEP).env("SWEEP", project("slurm/sweep.sh"));
        command.env("SLURM_CONF", self.sandbox.path("slurm/slurm.conf"));
        command.env("MPIRUN", MPI.mpirun);
        command.envs([
            ("HYDRA_IFACE", "lo"),
            ("UCX_TLS", "self,tcp"),
            ("UCX_NET_DEVICES", "lo"),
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

    /// Runs a line, which must end with `status`. One that hangs is killed.
    #[track_caller]
    fn exits(&self, line: &str, status: i32) -> Printed {
        let mut command =
            self.command(&format!("exec timeout --signal=KILL {} bash -ec \"$LINE\"", PATIENCE.as_secs()));
        exits(command.env("LINE", line), status)
    }
}

/// One model that trains for seconds, so that a job can be caught at work.
fn slow_grid() -> String {
    format!("{SMALL}epochs = 25000\nperiod = [2, 4]")
}

/// Slurm's jobs.
impl Host<'_> {
    fn submit(&self, arguments: &str) -> String {
        self.exits(&format!("sbatch --parsable --output=job-%A.log {arguments}"), 0).stdout.trim().to_owned()
    }

    fn log(&self, job: &str) -> String {
        std::fs::read_to_string(self.sandbox.path(&format!("job-{job}.log"))).unwrap_or_default()
    }

    /// The states of a job's tasks.
    fn states(&self, job: &str) -> Vec<String> {
        let states =
            self.exits(&format!("sleep 0.2; squeue --noheader --states=all --array --jobs={job} --format=%T"), 0);
        states.stdout.lines().map(str::to_owned).collect()
    }

    /// Waits until every task of a job has ended, and gives their distinct states.
    fn ends(&self, job: &str) -> Vec<String> {
        let is_live = |state: &String| ["PENDING", "RUNNING", "COMPLETING"].contains(&state.as_str());
        let mut states = until("the job ends", || Some(self.states(job)).filter(|states| !states.iter().any(is_live)));
        states.sort();
        states.dedup();
        states
    }

    #[track_caller]
    fn completes(&self, job: &str) {
        assert_eq!(self.ends(job), ["COMPLETED"], "{}", self.log(job));
    }

    fn logs(&self, job: &str, text: &str) {
        until(text, || self.log(job).contains(text).then_some(()));
    }

    /// Waits for a requeued job, and spares it the pause that Slurm puts before its next start.
    fn restarts(&self, job: &str) {
        until("the job is requeued", || (self.states(job) == ["PENDING"]).then_some(()));
        // A node refuses a job that starts again within the second in which it ended.
        self.exits(&format!("sleep 2; scontrol update JobId={job} StartTime=now"), 0);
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
