//! Sharing work among threads, where there is enough of it to be worth handing over.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

/// Work on fewer nodes than this stays on the caller's thread.
const SHARED_NODES: usize = 192;
/// The least memory that one task fills.
const FILLED_BYTES: usize = 32 << 10;

/// Does `work` on each task. Together they cover about so many `nodes`.
pub fn each<T: Send>(tasks: impl Iterator<Item = T>, nodes: usize, work: impl Fn(T) + Send + Sync) {
    if nodes < SHARED_NODES {
        tasks.for_each(work);
    } else {
        tasks.collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(work);
    }
}

/// Does two things, each of which covers about so many `nodes`, and gives the outcome of the first.
pub fn both<T: Send>(nodes: usize, first: impl FnOnce() -> T + Send, second: impl FnOnce() + Send) -> T {
    if nodes < SHARED_NODES { (first(), second()).0 } else { rayon::join(first, second).0 }
}

/// Appends `count` zeros. Their memory is seldom in any cache, so one thread would keep the others waiting.
pub fn append_zeros<T: Copy + Default + Send>(items: &mut Vec<T>, count: usize) {
    let at_once = FILLED_BYTES / size_of::<T>();
    if count < 2 * at_once {
        items.resize(items.len() + count, T::default());
    } else {
        items.par_extend(rayon::iter::repeat_n(T::default(), count).with_min_len(at_once));
    }
}

/// Locks a mutex, even if a thread has panicked with it. That panic is the one worth reporting.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
