//! A lock with a condition variable. Notifying costs one plain store unless a waiter is asleep.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::atomic::{AtomicU32, Ordering};
use super::lock::{Lock, LockGuard};
use super::{Deadline, Padded, Spinner, assert_may_block, futex};

/// How long a waiter spins before it sleeps: several times the cost of sleeping and being woken.
const SPIN: Duration = Duration::from_micros(60);

/// A value under a [`Lock`], with a way to wait for it to change.
#[derive(Default)]
pub struct Monitor<T> {
    state: Lock<Shared<T>>,
    /// Counts notifications. It is on its own cache line, so that spinning waiters do not slow the
    /// lock.
    version: Padded<AtomicU32>,
}

#[derive(Default)]
#[repr(C)]
struct Shared<T> {
    /// Whether any thread sleeps on `version`.
    has_sleepers: bool,
    value: T,
}

impl<T> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self { state: Lock::new(Shared { value, has_sleepers: false }), version: Padded::default() }
    }

    #[inline(always)]
    pub fn lock(&self) -> MonitorGuard<'_, T> {
        MonitorGuard { monitor: self, state: self.state.lock() }
    }
}

pub struct MonitorGuard<'a, T> {
    monitor: &'a Monitor<T>,
    state: LockGuard<'a, Shared<T>>,
}

impl<T> MonitorGuard<'_, T> {
    /// Unlocks, and tells every waiter that the value has changed.
    #[inline]
    pub fn notify(mut self) {
        let (version, sleepers) = (&self.monitor.version, self.bump_version());
        drop(self.state);
        if sleepers {
            futex::wake(version, u32::MAX);
        }
    }

    /// As [`notify`](Self::notify), and then locks again. Unless a waiter is asleep, the lock is
    /// never released.
    #[inline]
    pub fn notify_and_relock(mut self) -> Self {
        if !self.state.has_sleepers {
            self.bump_version();
            return self;
        }
        let monitor = self.monitor;
        self.notify();
        monitor.lock()
    }

    /// Notifies the spinning waiters, and returns whether any waiter is asleep.
    #[inline]
    fn bump_version(&mut self) -> bool {
        let version = &self.monitor.version;
        version.store(version.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        std::mem::take(&mut self.state.has_sleepers)
    }

    /// Unlocks, and returns after the next [`notify`](Self::notify), at `deadline`, or spuriously.
    pub fn wait(self, deadline: Deadline) {
        self.wait_with(deadline, || false);
    }

    /// As [`wait`](Self::wait), but calls `work` while spinning. Whenever `work` returns true, the
    /// time allowed for spinning starts again.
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
            state.has_sleepers = true;
            drop(state);
            futex::wait(&monitor.version, seen, deadline.remaining());
        }
    }
}

impl<T> Deref for MonitorGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.state.value
    }
}

impl<T> DerefMut for MonitorGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.state.value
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
