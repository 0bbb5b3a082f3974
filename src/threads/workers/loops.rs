//! Parallel loops. One thread, the *poster*, publishes a loop in a slot and starts running it.
//! Other threads, the *helpers*, may join and claim pieces of it.
//!
//! The loop's body lives on the poster's stack, so posting allocates nothing. The poster never
//! waits for helpers to arrive, only for those that have joined to finish.

use std::ops::Range;
use std::time::Duration;

use crate::threads::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use crate::threads::sync::{Padded, Spinner, UnsafeCell, futex, store_load_order};

/// How many loops can be spread at once. Any more run on their posters alone.
const SLOTS: usize = if cfg!(all(test, feature = "loom")) { 1 } else { 8 };

/// The slot belongs to a poster.
const OWNED: u32 = 1 << 31;
/// Helpers may join.
const OPEN: u32 = 1 << 30;
/// The poster sleeps until the last helper leaves.
const ASLEEP: u32 = 1 << 29;
/// The mask for the number of helpers that have joined.
const HELPERS: u32 = ASLEEP - 1;

/// The part of a loop that one thread runs, claimed a piece at a time.
pub struct Share<'a> {
    /// False on the thread that posted the loop.
    pub is_helper: bool,
    next: &'a AtomicU64,
    count: u64,
    threads: u64,
    /// The size of this thread's next piece, at most.
    next_size: u64,
}

impl Iterator for Share<'_> {
    type Item = Range<u64>;

    /// Pieces start small, since their cost is unknown. They grow, so that claiming them does not
    /// dominate a cheap loop, and shrink near the end, so that the threads finish together.
    #[inline]
    fn next(&mut self) -> Option<Range<u64>> {
        let size = self.next_size;
        let start = self.next.fetch_add(size, Ordering::Relaxed);
        let end = (start + size).min(self.count);
        if start >= end {
            return None;
        }
        let limit = ((self.count - end) / 4).min(self.count / 16) / self.threads;
        self.next_size = (size * 2).min(limit).max(1);
        Some(start..end)
    }
}

/// What each thread that takes part in a loop calls.
pub type Body<'a> = dyn Fn(Share<'_>) + Sync + 'a;

/// A loop over `0..count`. Each thread that takes part calls `body` with its share.
pub struct Job<'a> {
    pub count: u64,
    /// How many threads may take part, the poster included.
    pub threads: u32,
    pub body: &'a Body<'a>,
}

#[derive(Default)]
struct Slot {
    state: AtomicU32,
    /// A copy of the job's thread limit and of its poster's tag, which can be read before joining.
    threads: AtomicU32,
    tag: AtomicU64,
    /// The count and the body. They share the state's cache line, so joining is one cache miss.
    job: UnsafeCell<Option<(u64, *const Body<'static>)>>,
    next: Padded<AtomicU64>,
}

// SAFETY: `job` is written only while the slot is owned and closed with no helper inside, and
// what it points to is `Sync`.
unsafe impl Sync for Slot {}
// SAFETY: as above.
unsafe impl Send for Slot {}

#[derive(Default)]
pub struct LoopSlots([Slot; SLOTS]);

impl LoopSlots {
    /// Runs `job` to its end. `posted` is called once helpers can see it.
    pub fn run(&self, tag: u64, job: Job<'_>, posted: impl FnOnce()) {
        let owned = |slot: &&Slot| {
            slot.state.compare_exchange(0, OWNED, Ordering::Acquire, Ordering::Relaxed).is_ok()
        };
        let Some(slot) = self.0.iter().find(owned) else {
            return run_alone(job.count, job.body);
        };
        // SAFETY: only the lifetime changes, and `Posted` keeps this frame until no helper is left.
        let body =
            unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(job.body) };
        // SAFETY: the slot is owned and closed, so no other thread reads the job.
        slot.job.with_mut(|posted| unsafe { *posted = Some((job.count, body)) });
        slot.threads.store(job.threads, Ordering::Relaxed);
        slot.tag.store(tag, Ordering::Relaxed);
        slot.next.store(0, Ordering::Relaxed);
        let _posted = Posted(slot);
        slot.state.store(OWNED | OPEN, Ordering::SeqCst);
        store_load_order();
        posted();
        (job.body)(slot.share(job.count, false));
    }

    /// Helps with one job whose tag `wanted` accepts, and returns whether there was one.
    /// `entered` is called with the tag before the work, and its result is dropped afterwards.
    #[inline]
    pub fn help<G>(&self, wanted: impl Fn(u64) -> bool, entered: impl FnOnce(u64) -> G) -> bool {
        let mut earlier_helpers = 0;
        let joined = self.0.iter().find(|slot| {
            slot.state_if_joinable().is_some_and(|state| {
                earlier_helpers = state & HELPERS;
                wanted(slot.tag.load(Ordering::Relaxed))
                    && slot
                        .state
                        .compare_exchange(state, state + 1, Ordering::Acquire, Ordering::Relaxed)
                        .is_ok()
            })
        });
        let Some(slot) = joined else { return false };
        let mut helper = Joined { slot, finished: false };
        // Another poster may have taken the slot between reading its tag and limit, and joining.
        let tag = slot.tag.load(Ordering::Relaxed);
        let may_help = wanted(tag) && earlier_helpers + 1 < slot.threads.load(Ordering::Relaxed);
        // SAFETY: while a helper is inside, the job is neither rewritten nor freed.
        if let Some((count, body)) = slot.job.with(|job| unsafe { *job }).filter(|_| may_help) {
            let _entered = entered(tag);
            helper.finished = true;
            // SAFETY: as above.
            unsafe { (*body)(slot.share(count, true)) };
        }
        true
    }

    /// Whether any job could use another thread.
    pub fn wants_help(&self) -> bool {
        self.0.iter().any(|slot| slot.state_if_joinable().is_some())
    }
}

/// Calls `body` with the whole of `0..count`.
#[inline]
pub fn run_alone(count: u64, body: &Body<'_>) {
    body(Share { is_helper: false, next: &AtomicU64::new(0), count, threads: 1, next_size: count });
}

impl Slot {
    /// The state, if the job is open and has room.
    #[inline]
    fn state_if_joinable(&self) -> Option<u32> {
        let state = self.state.load(Ordering::SeqCst);
        (state & OPEN != 0 && (state & HELPERS) + 1 < self.threads.load(Ordering::Relaxed))
            .then_some(state)
    }

    fn share(&self, count: u64, is_helper: bool) -> Share<'_> {
        Share {
            is_helper,
            next: &self.next,
            count,
            threads: self.threads.load(Ordering::Relaxed).into(),
            next_size: 1,
        }
    }
}

/// When dropped, closes the slot, waits for its helpers to leave, and frees it.
struct Posted<'a>(&'a Slot);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let state = &self.0.state;
        let mut seen = state.fetch_and(!OPEN, Ordering::Acquire);
        let mut spinner = Spinner::new(Duration::from_micros(200));
        while seen & HELPERS != 0 {
            if !spinner.spin() {
                let asleep = state.fetch_or(ASLEEP, Ordering::Relaxed) | ASLEEP;
                if asleep & HELPERS != 0 {
                    futex::wait(state, asleep, None);
                }
            }
            seen = state.load(Ordering::Acquire);
        }
        state.store(0, Ordering::Release);
    }
}

/// When dropped, takes a helper out of the slot's count.
struct Joined<'a> {
    slot: &'a Slot,
    /// Whether the helper ran the loop to its end, so that no other helper need join.
    finished: bool,
}

impl Drop for Joined<'_> {
    fn drop(&mut self) {
        let state = &self.slot.state;
        let close = if self.finished { OPEN } else { 0 };
        let before = state
            .fetch_update(Ordering::Release, Ordering::Relaxed, |seen| Some((seen - 1) & !close));
        if before.is_ok_and(|before| before & (ASLEEP | HELPERS) == ASLEEP | 1) {
            futex::wake(state, 1);
        }
    }
}

#[cfg(all(test, feature = "loom"))]
mod model {
    use super::*;
    use loom::sync::Arc;

    struct Cells([UnsafeCell<u32>; 3]);
    // SAFETY: that no two threads touch a cell at once is what the model checks.
    unsafe impl Sync for Cells {}

    #[test]
    fn each_index_runs_once_and_the_poster_sees_its_effect() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let loops = Arc::new(LoopSlots::default());
            let seen = loops.clone();
            let helper = loom::thread::spawn(move || {
                for _ in 0..2 {
                    seen.help(|tag| tag != 7, |tag| assert_ne!(tag, 7));
                }
            });
            for tag in [1, 7] {
                let cells = &Cells(Default::default());
                let body = move |share: Share<'_>| {
                    let cells = cells;
                    // SAFETY: loom reports a race here.
                    share
                        .flatten()
                        .for_each(|i| cells.0[i as usize].with_mut(|n| unsafe { *n += 1 }));
                };
                loops.run(tag, Job { count: 3, threads: 2, body: &body }, || {});
                // SAFETY: as above.
                assert!(cells.0.iter().all(|cell| cell.with(|n| unsafe { *n }) == 1));
            }
            helper.join().unwrap();
        });
    }
}
