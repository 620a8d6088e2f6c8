//! The memory that `ulimit -v` and `ulimit -d` leave a process. They count what it has mapped, used or not.

use rustix::process::{Resource, getrlimit};

/// The part of a limit that is set aside for the allocator's arenas, as a divisor.
const ARENA_SHARE: u64 = 16;
/// The stack of a thread. Each thread of the global pool has a worker beside it.
const STACK_BYTES: u64 = 2 << 20;
/// What a run needs beside its cells, for the most part to write Parquet.
const RESERVE_BYTES: u64 = 32 << 20;

/// The bytes that this process may still map, if it has a limit.
pub(super) fn available() -> Option<u64> {
    let left = |(resource, field): (Resource, &str)| {
        let limit = getrlimit(resource).current?;
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default();
        let mapped = line.split_whitespace().next().and_then(|kibibytes| kibibytes.parse::<u64>().ok()).unwrap_or(0);
        let stacks = rayon::current_num_threads() as u64 * STACK_BYTES;
        Some(limit.saturating_sub(mapped * 1024 + limit / ARENA_SHARE + stacks + RESERVE_BYTES))
    };
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(left).min()
}

/// glibc reserves 64 MiB of address space for each thread that allocates, which alone can use up `ulimit -v`. Under a
/// limit, threads are therefore made to share arenas. Call this before any thread starts.
#[allow(unsafe_code, reason = "a call to the C library")]
pub fn limit_malloc_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(limit) = getrlimit(Resource::As).current {
        // The first arena is the heap, which reserves nothing.
        let arenas = 1 + (limit / ARENA_SHARE / (64 << 20)).min(1024) as libc::c_int;
        // SAFETY: it takes two integers, and only changes a setting of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas) };
    }
}
