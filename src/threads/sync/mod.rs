//! Locks and waits tuned for critical sections of a few nanoseconds.
//!
//! An atomic read-modify-write costs about as much as the rest of a launch's bookkeeping, so the
//! locks here use one where the standard library's use two. With the `loom` feature, tests get the
//! loom model checker's atomics and cells from this module instead of the standard library's.

mod blocking;
mod cpu_load;
mod deadline;
mod lock;
#[cfg_attr(all(test, feature = "loom"), allow(dead_code))]
mod monitor;
mod spin;
#[cfg(all(test, feature = "loom"))]
mod stand_ins;

pub use blocking::{NoBlocking, assert_may_block};
pub use cpu_load::{YIELD_EVERY, has_spare_core, is_oversubscribed, timed_yield};
pub use deadline::Deadline;
pub use spin::Spinner;
#[cfg(all(test, feature = "loom"))]
pub use stand_ins::{Lock, LockGuard, Monitor, MonitorGuard};
#[cfg(not(all(test, feature = "loom")))]
pub use {
    lock::{Lock, LockGuard},
    monitor::{Monitor, MonitorGuard},
};

#[cfg(not(all(test, feature = "loom")))]
mod primitives {
    pub use crate::os::futex;
    pub use std::sync::{Mutex, MutexGuard, atomic};

    /// Marks a place where a `SeqCst` store must precede a `SeqCst` load. Hardware needs nothing
    /// more, but loom models that order only for fences.
    #[inline(always)]
    pub fn store_load_order() {}

    /// A cell whose accesses loom can check.
    #[derive(Default)]
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            Self(value.into())
        }

        #[inline(always)]
        pub fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
            access(self.0.get())
        }

        #[inline(always)]
        pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
            access(self.0.get())
        }
    }
}

#[cfg(all(test, feature = "loom"))]
mod primitives {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::{Mutex, MutexGuard, atomic};

    pub fn store_load_order() {
        atomic::fence(atomic::Ordering::SeqCst);
    }

    /// A futex made of loom's parts, so that a lost wake-up shows as a deadlock.
    pub mod futex {
        use loom::sync::atomic::{AtomicU32, Ordering};
        use loom::sync::{Condvar, Mutex};

        loom::lazy_static! {
            static ref SLEEPERS: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
        }

        pub fn wait(word: &AtomicU32, expected: u32, _timeout: Option<std::time::Duration>) {
            let guard = SLEEPERS.0.lock().unwrap();
            if word.load(Ordering::Relaxed) == expected {
                drop(SLEEPERS.1.wait(guard));
            }
        }

        pub fn wake(_word: &AtomicU32, _count: u32) {
            let _guard = SLEEPERS.0.lock().unwrap();
            SLEEPERS.1.notify_all();
        }
    }
}

pub use primitives::{Mutex, MutexGuard, UnsafeCell, atomic, futex, store_load_order};

/// Keeps a value on cache lines of its own, to avoid false sharing.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Locks a standard mutex, for critical sections that may block. Poison is ignored: a contained
/// panic must not make every later call fail.
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
