//! Signals, as the host uses them.

use super::boundary::boundary;
use super::convert::{self, Out};
use super::handles::handles;
pub(super) use super::objects::tg_signal;
use super::status::tg_status;
use crate::Signal;

/// Makes a signal. Free it with `tg_signal_free`.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_signal_create(out: *mut *mut tg_signal) -> tg_status {
    // SAFETY: the caller promises that `out` is writable.
    boundary(|| unsafe { Out::new("out", out) }?.create(|| Ok(Signal::new())))
}

/// Raises the counter to `value`. A lower value does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn tg_signal_set(signal: *mut tg_signal, value: u64) -> tg_status {
    boundary(|| {
        let timeline = handles().borrow().get(signal)?.timeline().clone();
        timeline.set(value);
        Ok(())
    })
}

/// Gives the counter's present value.
///
/// # Safety
/// `out` must be valid for writing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_signal_value(signal: *mut tg_signal, out: *mut u64) -> tg_status {
    // SAFETY: the caller promises that `out` is writable.
    boundary(|| unsafe { Out::new("out", out) }?.put(handles().borrow().get(signal)?.value()))
}

/// Waits until the counter is at least `value`, or gives up with `TG_ERROR_TIMEOUT`. If the queue
/// that would have set the value has failed, it returns that queue's error.
#[unsafe(no_mangle)]
pub extern "C" fn tg_signal_wait(signal: *mut tg_signal, value: u64, timeout_ns: u64) -> tg_status {
    boundary(|| {
        let timeline = handles().borrow().get(signal)?.timeline().clone();
        timeline.wait(value, convert::timeout(timeout_ns))
    })
}

/// Frees a signal. Queued commands still set it and wait for it, but a wait for a value that none
/// of them sets fails with `TG_ERROR_CANCELLED`. NULL succeeds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_signal_free(signal: *mut tg_signal) -> tg_status {
    boundary(|| handles().remove(signal))
}
