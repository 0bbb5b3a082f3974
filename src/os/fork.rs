//! Surviving `fork`.
//!
//! A child has none of its parent's threads and may have inherited any lock in its held state.
//! So global state is never repaired: the child abandons it and starts afresh.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// How many forks separate this process from the one that first used the library.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

fn watch_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // Racing threads may each register; that only makes the generation skip numbers.
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handler is async-signal-safe, and the library is never unmapped.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(true, Ordering::Release);
    }
}

/// Runs `handler` when the process exits normally.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unmapped, so the handler stays callable.
    unsafe { libc::atexit(handler) };
}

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
            Some((born, value)) if *born == generation() => value,
            _ => self.replace(seen),
        }
    }

    #[cold]
    fn replace(&self, seen: *mut (u32, T)) -> &'static T {
        watch_forks();
        let made = Box::into_raw(Box::new((generation(), (self.make)())));
        if self.current.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: `made` was never published.
            drop(unsafe { Box::from_raw(made) });
        }
        self.get()
    }
}
