//! Spinning for a bounded time, before a wait turns into sleep.

use std::time::{Duration, Instant};

use super::cpu_load::{YIELD_EVERY, has_spare_core, timed_yield};

/// Paces a polling loop, and says when its time budget is spent.
pub struct Spinner {
    budget: Duration,
    polls: u32,
    /// The first reading of the clock, and the time from then at which to yield next.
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
            timed_yield(*started + elapsed);
        }
        elapsed < self.budget
    }
}
