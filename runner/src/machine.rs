//! What this process may use of its machine, and its place among the processes that a launcher put there.

use std::path::Path;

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

/// Sizes the pool that plans, surveys and collects. Only the first call counts.
pub fn use_threads(threads: usize) {
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
}

/// Whether Slurm has given this job a GPU here.
pub fn has_allocated_gpu() -> bool {
    variable(&["SLURM_GPUS_ON_NODE"]).is_some_and(|gpus| gpus > 0)
        || ["SLURM_JOB_GPUS", "SLURM_STEP_GPUS"].iter().any(|name| std::env::var(name).is_ok_and(|ids| !ids.is_empty()))
}

/// The machine's memory in bytes, or its control group's limit if that is lower. `None` where there is no `/proc`.
pub fn memory() -> Option<u64> {
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let meminfo = read(Path::new("/proc/meminfo"))?;
    let kibibytes: u64 = meminfo.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    let groups = read(Path::new("/proc/self/cgroup")).unwrap_or_default();
    let limits = groups.lines().filter_map(|line| line.strip_prefix("0::/")).flat_map(|group| {
        let limit = |group| read(&Path::new("/sys/fs/cgroup").join(group).join("memory.max"))?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit)
    });
    limits.chain([kibibytes * 1024]).min()
}

/// This process's number among those of its job on this machine, as mpirun or srun tells it.
pub fn local_rank() -> Option<usize> {
    variable(&["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"])
}
