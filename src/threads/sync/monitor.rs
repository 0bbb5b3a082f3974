//! State that threads can wait on, at no cost to those who change it while nobody sleeps.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use super::atomic::{AtomicU32, Ordering};
use super::{Lock, LockGuard, Padded, Spinner, assert_may_block, futex};

/// About what it costs to sleep and be woken, several times over.
const SPIN: Duration = Duration::from_micros(60);

/// When a wait gives up.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    /// The time left, unless the wait is untimed.
    pub fn remaining(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub fn is_never(self) -> bool {
        self.0.is_none()
    }

    pub fn has_passed(self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }
}

/// A value under a [`Lock`], with a way to wait for it to change.
#[derive(Default)]
pub struct Monitor<T> {
    /// The value, and whether any thread sleeps on `version`.
    state: Lock<(T, bool)>,
    /// Apart from the lock, so that a spinning waiter does not slow those who take it.
    version: Padded<AtomicU32>,
}

impl<T> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self { state: Lock::new((value, false)), version: Padded::default() }
    }

    #[inline(always)]
    pub fn lock(&self) -> MonitorGuard<'_, T> {
        MonitorGuard { monitor: self, state: self.state.lock() }
    }
}

pub struct MonitorGuard<'a, T> {
    monitor: &'a Monitor<T>,
    state: LockGuard<'a, (T, bool)>,
}

impl<T> MonitorGuard<'_, T> {
    /// Unlocks, and tells every waiter that the value has changed.
    #[inline]
    pub fn notify(mut self) {
        let (version, sleepers) = (&self.monitor.version, self.announce());
        drop(self.state);
        if sleepers {
            futex::wake(version, u32::MAX);
        }
    }

    /// As [`notify`](Self::notify), but lets go of the lock only if it must wake a sleeper.
    #[inline]
    pub fn notify_and_relock(mut self) -> Self {
        if !self.state.1 {
            self.announce();
            return self;
        }
        let monitor = self.monitor;
        self.notify();
        monitor.lock()
    }

    /// Tells the waiters that spin, and returns whether any sleeps.
    #[inline]
    fn announce(&mut self) -> bool {
        let version = &self.monitor.version;
        version.store(version.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        std::mem::take(&mut self.state.1)
    }

    /// Unlocks, and returns after the next [`notify`](Self::notify), at `deadline`, or early.
    pub fn wait(self, deadline: Deadline) {
        self.wait_with(deadline, || false);
    }

    /// As [`wait`](Self::wait), but calls `work` while spinning, and stays awake while that
    /// returns true now and then.
    pub fn wait_with(self, deadline: Deadline, mut work: impl FnMut() -> bool) {
        let Self { monitor, state } = self;
        let seen = monitor.version.load(Ordering::Relaxed);
        drop(state);
        assert_may_block();
        let unchanged = || monitor.version.load(Ordering::Relaxed) == seen;
        let budget = deadline.remaining().map_or(SPIN, |left| left.min(SPIN));
        let mut spinner = Spinner::new(budget);
        loop {
            if !unchanged() {
                return;
            } else if work() {
                spinner = Spinner::new(budget);
            } else if !spinner.spin() {
                break;
            }
        }
        drop(work);
        let mut state = monitor.state.lock();
        if unchanged() {
            state.1 = true;
            drop(state);
            futex::wait(&monitor.version, seen, deadline.remaining());
        }
    }
}

impl<T> Deref for MonitorGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.state.0
    }
}

impl<T> DerefMut for MonitorGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.state.0
    }
}

#[cfg(all(test, feature = "loom"))]
mod model {
    use super::*;
    use loom::sync::Arc;

    #[test]
    fn no_update_and_no_wake_up_is_lost() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let count = Arc::new(Monitor::new(0));
            let adder = count.clone();
            let thread = loom::thread::spawn(move || {
                for _ in 0..2 {
                    let mut count = adder.lock();
                    *count += 1;
                    count.notify();
                }
            });
            *count.lock() += 1;
            loop {
                let count = count.lock();
                if *count == 3 {
                    break;
                }
                count.wait(Deadline::NEVER);
            }
            thread.join().unwrap();
        });
    }
}
