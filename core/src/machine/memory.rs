//! The memory that this job may use on its machine.

use std::path::Path;

use super::{address_space, allocated_gpus, variable};

/// The most bytes that this process can use: those of its machine, or fewer under `ulimit -v` or `ulimit -d`.
pub fn memory() -> Option<u64> {
    node_memory().into_iter().chain(address_space::available()).min()
}

/// The machine's memory in bytes, or what its control group or Slurm allows if that is less.
pub(super) fn node_memory() -> Option<u64> {
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let kibibytes = read(Path::new("/proc/meminfo"))
        .and_then(|meminfo| meminfo.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse::<u64>().ok());
    let groups = read(Path::new("/proc/self/cgroup")).unwrap_or_default();
    let limits = groups.lines().filter_map(memory_group).flat_map(|(root, group, file)| {
        let limit = move |group| read(&Path::new(root).join(group).join(file))?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit)
    });
    limits.chain(kibibytes.map(|kibibytes| kibibytes * 1024)).chain(allocated_memory()).min()
}

/// For a line of `/proc/self/cgroup` that concerns memory: the hierarchy's root, the group, and the file of its limit.
fn memory_group(line: &str) -> Option<(&str, &str, &str)> {
    match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        (controllers, group) => (controllers.split(',').any(|name| name == "memory")).then_some((
            "/sys/fs/cgroup/memory",
            group,
            "memory.limit_in_bytes",
        )),
    }
}

/// The bytes that Slurm has given this job here. Some sites enforce them by polling, with no control group.
fn allocated_memory() -> Option<u64> {
    let each = |name, count: usize| Some(variable(&[name])?.saturating_mul(count));
    let mebibytes = each("SLURM_MEM_PER_NODE", 1)
        .or_else(|| each("SLURM_MEM_PER_CPU", variable(&["SLURM_CPUS_ON_NODE"])?))
        .or_else(|| each("SLURM_MEM_PER_GPU", allocated_gpus()))?;
    // --mem=0 asks for the whole node.
    (mebibytes > 0).then(|| (mebibytes as u64).saturating_mul(1 << 20))
}

#[cfg(test)]
mod tests {
    use super::memory_group;

    #[test]
    fn both_versions_of_control_groups_are_read() {
        assert_eq!(memory_group("0::/job_7/step_0"), Some(("/sys/fs/cgroup", "job_7/step_0", "memory.max")));
        let first = ("/sys/fs/cgroup/memory", "slurm/job_7", "memory.limit_in_bytes");
        assert_eq!(memory_group("4:memory:/slurm/job_7"), Some(first));
        assert_eq!(memory_group("3:cpu,cpuacct:/slurm/job_7"), None);
    }
}
