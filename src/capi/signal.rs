//! Creating signals, and setting and waiting for them outside a queue.

use super::boundary::boundary;
use super::convert::{self, Out};
use super::handles::handles;
use super::objects::tg_signal;
use super::status::tg_status;
use crate::Signal;

/// Creates a signal whose value is 0. Free it with `tg_signal_free`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_signal_create(out: *mut *mut tg_signal) -> tg_status {
    // SAFETY: the caller promises that `out` is writable.
    boundary(|| unsafe { Out::new("out", out) }?.create(|| Ok(Signal::new())))
}

/// Raises the signal to `value`. This does nothing if the signal is already higher.
#[unsafe(no_mangle)]
pub extern "C" fn tg_signal_set(signal: *mut tg_signal, value: u64) -> tg_status {
    boundary(|| {
        let timeline = handles().borrow().get(signal)?.timeline().clone();
        timeline.set(value);
        Ok(())
    })
}

/// Returns the signal's current value.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_signal_value(signal: *mut tg_signal, out: *mut u64) -> tg_status {
    // SAFETY: the caller promises that `out` is writable.
    boundary(|| unsafe { Out::new("out", out) }?.put(handles().borrow().get(signal)?.value()))
}

/// Waits until the signal is at least `value`, and returns `TG_ERROR_TIMEOUT` if that has not
/// happened after `timeout_ns`. If the queue that would have set the value has failed, this returns
/// that queue's error.
#[unsafe(no_mangle)]
pub extern "C" fn tg_signal_wait(signal: *mut tg_signal, value: u64, timeout_ns: u64) -> tg_status {
    boundary(|| {
        let timeline = handles().borrow().get(signal)?.timeline().clone();
        timeline.wait(value, convert::timeout(timeout_ns))
    })
}

/// Frees a signal. Commands that are already queued still set it and wait for it, but a wait for a
/// value that no queued command sets fails with `TG_ERROR_CANCELLED`. Freeing NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_signal_free(signal: *mut tg_signal) -> tg_status {
    boundary(|| handles().remove(signal))
}
