//! What this process may use of its machine, and its place among the processes that a launcher put there.

mod address_space;
mod launcher;
mod memory;

pub use address_space::{LimitAware, is_limited, limit_malloc_arenas, most_threads};
pub use launcher::{Launch, launch_name, rank};
pub use memory::memory;

/// One process's share of its machine.
#[derive(Clone, Copy)]
pub struct NodeShare {
    /// Its CPUs.
    pub threads: usize,
    /// Its number among the processes of its job on this machine, if a launcher has given it one.
    pub local_rank: Option<usize>,
    /// How many those are.
    pub neighbours: usize,
}

impl NodeShare {
    /// The share of a process that is no rank of an MPI job.
    pub fn alone() -> NodeShare {
        let neighbours = launcher::neighbours();
        NodeShare {
            threads: cpus_among(neighbours),
            local_rank: variable(&["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"]),
            neighbours,
        }
    }

    /// The bytes that are left to it beside the `library_bytes` of its back end. Those are partly files that the system can
    /// drop, so they never count for more than half.
    pub fn memory_beside(&self, library_bytes: f64) -> f64 {
        let share = memory::node_memory().map_or(f64::INFINITY, |bytes| bytes as f64 / self.neighbours as f64);
        let mappable = address_space::available().map_or(f64::INFINITY, |bytes| bytes as f64);
        (share - library_bytes).max(share / 2.0).min(mappable)
    }
}

/// The number in the first of these environment variables that holds one.
pub fn variable(names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// The machine's name.
pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The CPUs that the affinity mask, the control group and Slurm allow. Not every site confines a job to its own.
pub fn cpus() -> usize {
    let allocated = variable(&["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"]).unwrap_or(usize::MAX);
    std::thread::available_parallelism().map_or(1, usize::from).min(allocated).max(1)
}

/// The CPUs of each of `neighbours` processes that share what Slurm has allocated on this machine.
pub fn cpus_among(neighbours: usize) -> usize {
    variable(&["SLURM_CPUS_ON_NODE"]).map_or(usize::MAX, |cpus| cpus / neighbours).min(cpus()).max(1)
}

/// For each of a fixed number of CPUs, 1 if this process may run on it.
#[cfg(feature = "mpi")]
pub fn affinity() -> Vec<u8> {
    const CPUS: usize = 1024;
    #[cfg(target_os = "linux")]
    if let Ok(mask) = rustix::thread::sched_getaffinity(None) {
        return (0..CPUS).map(|cpu| mask.is_set(cpu).into()).collect();
    }
    let cpus = cpus();
    (0..CPUS).map(|cpu| (cpu < cpus).into()).collect()
}

/// Sizes the pool that plans, indexes and collects. Only the first call counts.
pub fn use_threads(threads: usize) {
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
}

/// The GPUs that Slurm has given this job here.
pub fn allocated_gpus() -> usize {
    let listed = |name| Some(std::env::var(name).ok()?.split_terminator(',').count());
    variable(&["SLURM_GPUS_ON_NODE"])
        .or_else(|| listed("SLURM_STEP_GPUS"))
        .or_else(|| listed("SLURM_JOB_GPUS"))
        .unwrap_or(0)
}
