//! Lets a launch list take one reference to a block or kernel, however many launches use it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The epoch of the launch list that last took a reference to the object. If two lists race on
/// the mark, the only effect is a redundant reference.
#[derive(Default)]
pub struct Mark(pub AtomicU64);

impl Mark {
    /// No list has referred to the object since it was allocated.
    pub const FRESH: u64 = 0;
    /// The object has been used, but the next list must take its own reference.
    pub const NO_EPOCH: u64 = 1;

    #[inline]
    pub fn reset(&self) {
        self.0.store(Self::FRESH, Relaxed);
    }
}
