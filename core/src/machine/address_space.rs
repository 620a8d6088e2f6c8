//! The memory that `ulimit -v` and `ulimit -d` leave a process. They count what it has mapped, used or not.

use std::alloc::{GlobalAlloc, Layout, System};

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

/// The most threads of one pool. Under a limit, their stacks take no more of it than the arenas do.
pub fn most_threads() -> usize {
    let limits = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current);
    limits.min().map_or(usize::MAX, |limit| (limit / ARENA_SHARE / STACK_BYTES).max(1) as usize)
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

/// Whether this process has either limit.
pub fn is_limited() -> bool {
    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

/// The system's allocator. Where that fails under a limit, it exits with the cause instead of letting Rust abort. A cell
/// that is too large is refused long before; this is for what is not estimated, such as a table that is being read.
pub struct LimitAware;

impl LimitAware {
    #[inline]
    #[allow(unsafe_code, reason = "calls to the C library")]
    fn checked(block: *mut u8) -> *mut u8 {
        const MESSAGE: &str = "error: this needs more memory than `ulimit -v` or `ulimit -d` allows; raise the limit, or \
            use fewer --threads or a smaller grid. What was stored is kept\n";
        if block.is_null() && is_limited() {
            // SAFETY: the message outlives the call. Neither call allocates, and the store survives an exit at any time.
            unsafe {
                libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
                libc::_exit(1);
            }
        }
        block
    }
}

#[allow(unsafe_code, reason = "calls to the C library")]
// SAFETY: every call goes to the system's allocator unchanged, and so does its answer.
unsafe impl GlobalAlloc for LimitAware {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        Self::checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        Self::checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        Self::checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
