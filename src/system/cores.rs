//! Shares work among the cores, but only where that cannot hold it up.
//!
//! While logs are read, the pool's threads are all busy, and may even be waiting for the thread that stores what they
//! find. Only one of the pool's own threads can be sure that the work it hands out gets done.

use rayon::prelude::*;

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// Fewer than `least` items are not worth waking another core for.
pub fn map<T: Sync, R: Send>(items: &[T], least: usize, work: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
    if is_in_pool() {
        items.par_iter().with_min_len(least).map(work).collect()
    } else {
        items.iter().map(work).collect()
    }
}

pub fn sort_by_key<T: Send, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if is_in_pool() { items.par_sort_unstable_by_key(key) } else { items.sort_unstable_by_key(key) }
}
