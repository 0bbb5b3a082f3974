//! The queue on whose behalf a parallel loop runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// What the pool knows about the queue that a parallel loop belongs to. The queue shares it with
/// its stream.
pub struct LoopOwner {
    tag: u64,
    max_threads: AtomicU32,
}

impl LoopOwner {
    /// Makes an owner with no limit on its threads.
    pub fn new(tag: u64) -> Arc<Self> {
        Arc::new(Self { tag, max_threads: AtomicU32::new(u32::MAX) })
    }

    /// Labels the owner's loops, so that a thread which waits for the queue can help with them.
    #[inline]
    pub fn tag(&self) -> u64 {
        self.tag
    }

    /// How many threads one loop may use, if the pool has that many. It is at least 1.
    #[inline]
    pub fn max_threads(&self) -> u32 {
        self.max_threads.load(Relaxed)
    }

    /// Limits the loops that start from now on. 0 removes the limit.
    pub fn set_max_threads(&self, threads: u32) {
        self.max_threads.store(if threads == 0 { u32::MAX } else { threads }, Relaxed);
    }
}
