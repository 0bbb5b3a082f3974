//! Whether spinning can pay: not with one core, and not while other threads want the cores.
//!
//! A thread that spins in a crowd is put at the back for a whole time slice, whereas one that
//! sleeps is run as soon as it is woken. How long its yields take tells a spinner which it is in.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::fork::ProcessLocal;

/// How often a spinning thread offers its core, since the thread that it awaits may want it.
pub const YIELD_EVERY: Duration = Duration::from_micros(25);
/// A yield that takes this long has given away a time slice.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// How many quick yields make up for a slow one, so that a passing process changes nothing.
const WEIGHT: u32 = 16;
/// How long spinning stops for, by the number of slow yields that have not been made up for. Each
/// new attempt may cost a time slice.
const PAUSES_MS: [u64; 5] = [0, 0, 16, 64, 256];

struct Crowding {
    cores: usize,
    born: Instant,
    score: AtomicU32,
    /// When to try spinning again, in microseconds from `born`, or 0.
    until: AtomicU64,
}

static CROWDING: ProcessLocal<Crowding> =
    ProcessLocal::new(|| Crowding::new(crate::os::thread::cores()));

/// Whether another thread can run while this one spins.
#[inline]
pub fn has_spare_core() -> bool {
    CROWDING.get().cores > 1 && !is_crowded()
}

/// Whether there are several cores, and more threads than that want them.
#[inline]
pub fn is_crowded() -> bool {
    CROWDING.get().is_crowded(Instant::now)
}

/// Offers the core to other threads. `now` is the time.
pub fn offer_core(now: Instant) {
    std::thread::yield_now();
    CROWDING.get().note_yield(now, Instant::now());
}

impl Crowding {
    fn new(cores: usize) -> Self {
        Self { cores, born: Instant::now(), score: AtomicU32::new(0), until: AtomicU64::new(0) }
    }

    fn micros(&self, time: Instant) -> u64 {
        (time - self.born).as_micros() as u64
    }

    #[inline]
    fn is_crowded(&self, now: impl FnOnce() -> Instant) -> bool {
        let until = self.until.load(Relaxed);
        let is_over = until != 0 && self.micros(now()) >= until;
        if is_over {
            self.until.store(0, Relaxed);
        }
        until != 0 && !is_over
    }

    /// Threads that race here lose an observation, which does no harm.
    fn note_yield(&self, start: Instant, end: Instant) {
        let score = self.score.load(Relaxed);
        if end - start >= SLOW_YIELD {
            let level = (score.div_ceil(WEIGHT) as usize + 1).min(PAUSES_MS.len() - 1);
            self.score.store(level as u32 * WEIGHT, Relaxed);
            if PAUSES_MS[level] > 0 {
                self.until.store(self.micros(end) + 1000 * PAUSES_MS[level], Relaxed);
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
        let crowding = Crowding::new(2);
        let now = crowding.born;
        for _ in 0..10 {
            crowding.note_yield(now, now + SLICE);
            assert!(!crowding.is_crowded(|| now + SLICE));
            (0..WEIGHT).for_each(|_| crowding.note_yield(now, now));
        }
    }

    #[test]
    fn repeated_slow_yields_stop_it_for_longer_each_time_but_not_for_ever() {
        let crowding = Crowding::new(2);
        let mut now = crowding.born;
        crowding.note_yield(now, now + SLICE);
        for pause in [16, 64, 256, 256].map(Duration::from_millis) {
            crowding.note_yield(now, now + SLICE);
            now += SLICE + pause;
            assert!(crowding.is_crowded(|| now - SLICE));
            assert!(!crowding.is_crowded(|| now));
        }
    }
}
