//! A spin lock, for short critical sections that never block.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::atomic::{AtomicBool, Ordering};
use super::{NoBlocking, UnsafeCell};

/// A waiter spins at first. If the holder seems to have been preempted, it yields, and then sleeps.
#[derive(Default)]
#[repr(C)]
pub struct Lock<T> {
    held: AtomicBool,
    /// Set by a waiter, so that other threads let it go first. A submitter retakes a queue's lock
    /// within nanoseconds, and would otherwise starve the queue's runner for microseconds.
    wanted: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self {
            held: AtomicBool::new(false),
            wanted: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> LockGuard<'_, T> {
        if self.wanted.load(Ordering::Relaxed) || !self.try_acquire() {
            self.contend();
        }
        LockGuard { lock: self, _no_blocking: NoBlocking::begin(), _value: PhantomData }
    }

    #[inline(always)]
    fn try_acquire(&self) -> bool {
        self.held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn contend(&self) {
        // Let an earlier waiter go first, but only briefly, since it may have been preempted.
        for _ in (0..16).take_while(|_| self.wanted.load(Ordering::Relaxed)) {
            std::hint::spin_loop();
        }
        let mut attempts = 0_u32;
        while self.held.load(Ordering::Relaxed) || !self.try_acquire() {
            if !self.wanted.load(Ordering::Relaxed) {
                self.wanted.store(true, Ordering::Relaxed);
            }
            back_off(attempts);
            attempts = attempts.saturating_add(1);
        }
        self.wanted.store(false, Ordering::Relaxed);
    }
}

#[cfg(not(all(test, feature = "loom")))]
fn back_off(attempts: u32) {
    match attempts {
        0..1000 => std::hint::spin_loop(),
        1000..1020 => std::thread::yield_now(),
        // Yielding never lets a holder of lower real-time priority run.
        _ => std::thread::sleep(std::time::Duration::from_micros(50)),
    }
}

#[cfg(all(test, feature = "loom"))]
fn back_off(_attempts: u32) {
    loom::thread::yield_now();
}

/// The guard lends the value as `&mut T` does, so it is `Sync` only if `T` is.
pub struct LockGuard<'a, T> {
    lock: &'a Lock<T>,
    _no_blocking: NoBlocking,
    _value: PhantomData<&'a mut T>,
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        self.lock.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        self.lock.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for LockGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.held.store(false, Ordering::Release);
    }
}

#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use super::*;

    /// An inherent constant hides a trait's, but exists only where its bound holds.
    struct Probe<T>(PhantomData<T>);
    trait NotSync {
        const IS_SYNC: bool = false;
    }
    impl<T> NotSync for Probe<T> {}
    impl<T: Sync> Probe<T> {
        const IS_SYNC: bool = true;
    }

    #[test]
    fn a_guard_can_be_shared_only_if_its_value_can() {
        let shared = [
            Probe::<LockGuard<'_, u8>>::IS_SYNC,
            Probe::<LockGuard<'_, std::cell::Cell<u8>>>::IS_SYNC,
        ];
        assert_eq!(shared, [true, false]);
    }
}
