//! Spinning for a bounded time, before a wait turns into sleep.

use std::time::{Duration, Instant};

use super::crowding::{YIELD_EVERY, has_spare_core, offer_core};

/// Paces a polling loop, and says when it has gone on for long enough.
pub struct Spinner {
    budget: Duration,
    polls: u32,
    /// When the clock was first read, and when to yield next, counted from then.
    clock: Option<(Instant, Duration)>,
}

impl Spinner {
    pub fn new(budget: Duration) -> Self {
        Self { budget, polls: 0, clock: None }
    }

    /// Pauses for a moment. Returns false once the caller should sleep instead.
    pub fn spin(&mut self) -> bool {
        if cfg!(all(test, feature = "loom")) || !has_spare_core() {
            return false;
        }
        std::hint::spin_loop();
        self.polls += 1;
        if !self.polls.is_multiple_of(16) {
            return true;
        }
        let (started, next_yield) = self.clock.get_or_insert_with(|| (Instant::now(), YIELD_EVERY));
        let elapsed = started.elapsed();
        if elapsed > *next_yield {
            *next_yield = elapsed + YIELD_EVERY;
            offer_core(*started + elapsed);
        }
        elapsed < self.budget
    }
}
