//! Memory for whole columns. Filling them four kilobytes a fault takes longer than all the arithmetic on them.

/// `len` copies of `zero`, which the kernel is asked to back with huge pages.
pub(crate) fn zeroed<T: Clone>(zero: T, len: usize) -> Vec<T> {
    // Numbers come zeroed and untouched from the allocator; a wider type is written, which must follow the advice.
    let mut cells = if size_of::<T>() <= 8 { vec![zero.clone(); len] } else { Vec::with_capacity(len) };
    advise(cells.as_mut_ptr().cast(), len * size_of::<T>());
    cells.resize(len, zero);
    cells
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the one foreign call of this crate")]
fn advise(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    if bytes >= skipped + HUGE_PAGE {
        // SAFETY: the range lies within one allocation, and this advice changes no byte of it. A refusal is harmless.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), bytes - skipped, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise(_: *mut u8, _: usize) {}
