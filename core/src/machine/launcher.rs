//! What started this process, as the launchers' environment variables tell it.
//!
//! The variables alone prove nothing. Slurm gives those of a step and of its MPI plugin to an interactive shell too, and
//! `sbatch` copies them into a job that is submitted from there.

use std::env;
use std::fs;

use super::variable;

/// How this process was started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launch {
    /// On its own: by hand, by a job script, or as a launcher's only process.
    Single,
    /// As one of several that can reach each other through MPI. Not every launcher tells how many.
    Mpi {
        /// The number of processes.
        size: Option<usize>,
    },
    /// As one of several tasks of `srun`, with no MPI plugin.
    Tasks {
        /// The number of tasks.
        size: usize,
    },
}

impl Launch {
    /// The launch of this process.
    pub fn detect() -> Launch {
        let mpi = |size| if size == Some(1) { Launch::Single } else { Launch::Mpi { size } };
        if let Some(size) = mpi_launcher_size() {
            return mpi(size);
        }
        match step_tasks() {
            Some(size) if variable(&["PMIX_RANK", "PMI_RANK"]).is_some() => mpi(Some(size)),
            Some(size @ 2..) => Launch::Tasks { size },
            _ => Launch::Single,
        }
    }

    /// The number of processes, if the launcher tells it.
    pub fn size(self) -> Option<usize> {
        match self {
            Launch::Single => Some(1),
            Launch::Mpi { size } => size,
            Launch::Tasks { size } => Some(size),
        }
    }
}

/// If a launcher other than `srun` started this process, the number of processes where it tells that. Such a launcher
/// may start its own helpers through `srun`, so its word counts before Slurm's.
fn mpi_launcher_size() -> Option<Option<usize>> {
    let step_size = variable(&["SLURM_STEP_NUM_TASKS"]);
    let pmi_size = variable(&["PMI_SIZE"]);
    if let Some(size) = variable(&["OMPI_COMM_WORLD_SIZE"]) {
        return Some(Some(size));
    }
    // MPICH's and Intel's `mpiexec` set MPI_LOCALNRANKS. Slurm's pmi2 plugin sets PMI_JOBID, and the step's size.
    let is_slurms_pmi = step_size.is_some() && (env::var_os("PMI_JOBID").is_some() || pmi_size == step_size);
    if variable(&["MPI_LOCALNRANKS"]).is_some() || pmi_size.is_some() && !is_slurms_pmi {
        return Some(pmi_size);
    }
    let is_foreign_pmix = env::var("PMIX_NAMESPACE").is_ok_and(|namespace| !namespace.starts_with("slurm."));
    (variable(&["PMIX_RANK", "PMI_RANK"]).is_some() && (step_size.is_none() || is_foreign_pmix)).then_some(None)
}

/// The number of tasks in this process's step of `srun`, unless it only inherited the step's variables.
fn step_tasks() -> Option<usize> {
    variable(&["SLURM_STEP_NUM_TASKS"]).filter(|_| !is_in_job_script() && !is_in_interactive_shell())
}

/// The process that Slurm itself started: this one, or an ancestor.
fn slurm_task() -> Option<usize> {
    variable(&["SLURM_TASK_PID"])
}

/// Slurm runs a job script from a copy named `slurm_script`.
fn is_in_job_script() -> bool {
    let command = slurm_task().and_then(|task| fs::read(format!("/proc/{task}/cmdline")).ok()).unwrap_or_default();
    command.split(|&byte| byte == 0).any(|word| word.ends_with(b"/slurm_script"))
}

/// Whether this process was started from the shell of `srun --pty`. Every task of that step has `SLURM_PTY_PORT`, and
/// so has every step started from the shell, but only task 0 of the step itself reads from the terminal.
fn is_in_interactive_shell() -> bool {
    let input = slurm_task().and_then(|task| fs::read_link(format!("/proc/{task}/fd/0")).ok());
    env::var_os("SLURM_PTY_PORT").is_some()
        && variable(&["SLURM_PROCID"]).unwrap_or(0) == 0
        && slurm_task() != Some(std::process::id() as usize)
        && input.is_none_or(|input| input.starts_with("/dev/pts"))
}

/// This process's number among those of its launcher.
pub fn rank() -> Option<usize> {
    match mpi_launcher_size() {
        Some(_) => variable(&["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK"]),
        None => variable(&["SLURM_PROCID"]),
    }
}

/// A name that the processes of this launch share. MPICH's `mpiexec` gives none, so those on one node go by their parent.
pub fn launch_name() -> String {
    let names = ["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT", "PMIX_NAMESPACE"];
    let parent = variable(&["MPI_LOCALNRANKS"]).map(|_| (super::host(), std::os::unix::process::parent_id()));
    format!("{:?} {parent:?}", names.map(env::var_os))
}

/// How many processes the launcher put on this machine.
pub(super) fn neighbours() -> usize {
    let of_step = || Some(step_tasks()?.div_ceil(variable(&["SLURM_STEP_NUM_NODES"]).unwrap_or(1).max(1)));
    variable(&["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"]).or_else(of_step).unwrap_or(1).max(1)
}
