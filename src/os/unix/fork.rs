//! Hooks for `fork` and `exit`.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// How many forks separate this process from the one that first used the library.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// Makes every later fork increase the child's [`generation`].
pub fn count_forks() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn count() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    in_each_child(&REGISTERED, count);
}

/// Makes each forked child call `handler`, unless `registered` is already set. The handler must be
/// async-signal-safe, and racing threads may register it more than once.
pub(super) fn in_each_child(registered: &AtomicBool, handler: extern "C" fn()) {
    if !registered.load(Ordering::Acquire) {
        // SAFETY: the library is never unmapped, so the handler stays callable.
        unsafe { libc::pthread_atfork(None, None, Some(handler)) };
        registered.store(true, Ordering::Release);
    }
}

/// Runs `handler` when the process exits normally.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unmapped, so the handler stays callable.
    unsafe { libc::atexit(handler) };
}
