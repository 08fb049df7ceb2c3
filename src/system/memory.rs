//! Tunes how memory is allocated, and has it given back, which matters to a view that runs for days.

use mimalloc::sys::mi_option_purge_delay;

/// Returns memory as soon as `work` frees it, so that what stays is not spread over all that was once in use.
/// That would slow down redrawing, which allocates the same again and again.
pub fn sparingly<T>(work: impl FnOnce() -> T) -> T {
    let delay = mimalloc::option_get(mi_option_purge_delay);
    mimalloc::option_set(mi_option_purge_delay, 0);
    let result = work();
    mimalloc::option_set(mi_option_purge_delay, delay);
    result
}

/// Before the process ends, the allocator would return its memory piece by piece, which the system does at once.
pub fn leave_to_the_system() {
    const NEVER: std::ffi::c_long = -1;
    mimalloc::option_set(mi_option_purge_delay, NEVER);
}

/// The allocator returns freed memory only when it is next called, which in an idle view can be never.
pub fn return_freed() {
    mimalloc::collect(true);
}
