//! Decides whether spinning is worthwhile. It is not with one core, or when the machine is
//! oversubscribed: when more threads want to run than there are cores.
//!
//! On an oversubscribed machine the scheduler preempts a spinning thread for a whole time slice,
//! but runs a sleeping thread as soon as it is woken. Slow yields are the sign of that state.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::fork::ProcessLocal;

/// How often a spinning thread yields, since the thread that it waits for may need the core.
pub const YIELD_EVERY: Duration = Duration::from_micros(25);
/// A yield that takes this long has given away a time slice.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// How many quick yields cancel out a slow one, so that a brief burst of load is ignored.
const WEIGHT: u32 = 16;
/// How long spinning is suspended for, indexed by the number of slow yields not yet cancelled out.
/// The pauses grow because each new attempt to spin may cost a time slice.
const PAUSES_MS: [u64; 5] = [0, 0, 16, 64, 256];

struct Load {
    cores: usize,
    created: Instant,
    /// [`WEIGHT`] for each slow yield, less one for each quick yield.
    score: AtomicU32,
    /// When to try spinning again, in microseconds from `created`, or 0.
    resume_at: AtomicU64,
}

static LOAD: ProcessLocal<Load> = ProcessLocal::new(|| Load::new(crate::os::thread::cores()));

/// Whether another thread can run while this one spins.
#[inline]
pub fn has_spare_core() -> bool {
    LOAD.get().cores > 1 && !is_oversubscribed()
}

/// Whether there are several cores, and more runnable threads than cores.
#[inline]
pub fn is_oversubscribed() -> bool {
    LOAD.get().is_oversubscribed(Instant::now)
}

/// Yields, and records how long that took. `now` is the present time.
pub fn timed_yield(now: Instant) {
    std::thread::yield_now();
    LOAD.get().record_yield(now, Instant::now());
}

impl Load {
    fn new(cores: usize) -> Self {
        Self {
            cores,
            created: Instant::now(),
            score: AtomicU32::new(0),
            resume_at: AtomicU64::new(0),
        }
    }

    fn micros(&self, time: Instant) -> u64 {
        (time - self.created).as_micros() as u64
    }

    #[inline]
    fn is_oversubscribed(&self, now: impl FnOnce() -> Instant) -> bool {
        let resume_at = self.resume_at.load(Relaxed);
        let is_over = resume_at != 0 && self.micros(now()) >= resume_at;
        if is_over {
            self.resume_at.store(0, Relaxed);
        }
        resume_at != 0 && !is_over
    }

    /// Threads that race here lose an observation, which does no harm.
    fn record_yield(&self, start: Instant, end: Instant) {
        let score = self.score.load(Relaxed);
        if end - start >= SLOW_YIELD {
            let level = (score.div_ceil(WEIGHT) as usize + 1).min(PAUSES_MS.len() - 1);
            self.score.store(level as u32 * WEIGHT, Relaxed);
            if PAUSES_MS[level] > 0 {
                self.resume_at.store(self.micros(end) + 1000 * PAUSES_MS[level], Relaxed);
            }
        } else if score > 0 {
            self.score.store(score - 1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(3);

    #[test]
    fn slow_yields_among_many_quick_ones_do_not_stop_spinning() {
        let load = Load::new(2);
        let now = load.created;
        for _ in 0..10 {
            load.record_yield(now, now + SLICE);
            assert!(!load.is_oversubscribed(|| now + SLICE));
            (0..WEIGHT).for_each(|_| load.record_yield(now, now));
        }
    }

    #[test]
    fn repeated_slow_yields_stop_spinning_for_longer_each_time_but_not_for_ever() {
        let load = Load::new(2);
        let mut now = load.created;
        load.record_yield(now, now + SLICE);
        for pause in [16, 64, 256, 256].map(Duration::from_millis) {
            load.record_yield(now, now + SLICE);
            now += SLICE + pause;
            assert!(load.is_oversubscribed(|| now - SLICE));
            assert!(!load.is_oversubscribed(|| now));
        }
    }
}
