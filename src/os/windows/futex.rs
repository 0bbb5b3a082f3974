//! Sleeps until another thread changes a word of memory.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use windows_sys::Win32::System::Threading::{
    INFINITE, WaitOnAddress, WakeByAddressAll, WakeByAddressSingle,
};

/// The system notices that a wait has timed out only at a clock tick, usually every 15.6 ms. Waits
/// shorter than this would therefore take many times too long. Raising the clock's rate would
/// affect the host, so they sleep on a high-resolution timer instead.
const SHORT_WAIT: Duration = Duration::from_millis(2);
/// Such a sleep cannot be interrupted, so it lasts at most this long.
const SHORT_SLEEP: Duration = Duration::from_micros(250);
/// To wake more threads than this, one call wakes them all.
const MAX_SINGLE_WAKES: u32 = 256;

/// Sleeps while `word` holds `expected`. Spurious wake-ups are possible.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    if let Some(timeout) = timeout.filter(|&timeout| timeout < SHORT_WAIT) {
        if word.load(Ordering::SeqCst) == expected {
            std::thread::sleep(timeout.min(SHORT_SLEEP));
        }
        return;
    }
    let (expected, timeout) = (&raw const expected, timeout.map_or(INFINITE, milliseconds));
    // SAFETY: both pointers are to words. A timeout tells the caller to check the word again.
    unsafe { WaitOnAddress(word.as_ptr().cast(), expected.cast(), size_of::<u32>(), timeout) };
}

/// Wakes `count` waiting threads, if there are that many.
pub fn wake(word: &AtomicU32, count: u32) {
    let address = word.as_ptr().cast();
    // SAFETY: the address is only compared.
    unsafe {
        match count {
            ..=MAX_SINGLE_WAKES => (0..count).for_each(|_| WakeByAddressSingle(address)),
            _ => WakeByAddressAll(address),
        }
    }
}

/// A finite timeout for a wait function, rounded up.
pub(super) fn milliseconds(timeout: Duration) -> u32 {
    timeout.as_nanos().div_ceil(1_000_000).min((INFINITE - 1).into()) as u32
}
