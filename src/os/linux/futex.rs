//! Sleeps until another thread or process changes a word of memory.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps while `word` holds `expected`. Spurious wake-ups are possible.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    // Every error (a changed word, a signal, the timeout) tells the caller to check the word again.
    let _ = futex::wait(word, Flags::PRIVATE, expected, timeout.as_ref());
}

/// Wakes up to `count` waiting threads.
pub fn wake(word: &AtomicU32, count: u32) {
    let _ = futex::wake(word, Flags::PRIVATE, count.min(i32::MAX as u32));
}

/// As [`wait`], for a word that another process shares.
#[cfg(feature = "dsp")]
pub fn wait_shared(word: &AtomicU32, expected: u32, timeout: Duration) {
    let _ = futex::wait(word, Flags::empty(), expected, Timespec::try_from(timeout).ok().as_ref());
}

/// Wakes every thread that waits on a word that another process shares.
#[cfg(feature = "dsp")]
pub fn wake_shared(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
