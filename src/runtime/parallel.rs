//! Runs the pieces of a large copy or load on the worker pool.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::Result;
use crate::threads::workers::{self, LoopOwner};

/// Calls `work` for each index in `0..count`, and stops starting new calls after one fails.
pub fn in_parallel(
    owner: &LoopOwner,
    count: usize,
    work: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    let workers = workers::get();
    // Stay on this thread if the workers have not started, because an application that has never
    // queued anything may not want threads.
    if !workers.has_started() {
        return (0..count).try_for_each(work);
    }
    let has_failed = AtomicBool::new(false);
    workers.spread(owner, count as u64, |share| {
        let mut indices = share.flatten().take_while(|_| !has_failed.load(Relaxed));
        let outcome = indices.try_for_each(|index| work(index as usize));
        outcome.inspect_err(|_| has_failed.store(true, Relaxed))
    })
}
