//! Globals that survive `fork`.
//!
//! A forked child has none of its parent's threads, and may have inherited any lock while it was
//! held. So the child never repairs global state: it leaks the old value and makes a new one.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::system::fork::{count_forks, generation};

/// A global that is made on first use, and made again in a forked child.
pub struct ProcessLocal<T> {
    current: AtomicPtr<(u32, T)>,
    make: fn() -> T,
}

impl<T: Send + Sync> ProcessLocal<T> {
    /// Racing threads may each call `make`, and all but one of the values are dropped.
    pub const fn new(make: fn() -> T) -> Self {
        Self { current: AtomicPtr::new(std::ptr::null_mut()), make }
    }

    #[inline]
    pub fn get(&self) -> &'static T {
        let seen = self.current.load(Ordering::Acquire);
        // SAFETY: a published value is never freed.
        match unsafe { seen.as_ref() } {
            Some((made_in, value)) if *made_in == generation() => value,
            _ => self.replace(seen),
        }
    }

    #[cold]
    fn replace(&self, seen: *mut (u32, T)) -> &'static T {
        count_forks();
        let made = Box::into_raw(Box::new((generation(), (self.make)())));
        if self.current.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: `made` was never published.
            drop(unsafe { Box::from_raw(made) });
        }
        self.get()
    }
}
