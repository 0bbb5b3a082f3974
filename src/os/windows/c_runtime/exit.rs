//! `atexit` for kernels. The runtime cannot cancel a registration, so the list is kept here.

use std::ffi::c_int;
use std::sync::{Mutex, Once, PoisonError};

use crate::os::fork::at_exit;

type Handler = unsafe extern "C" fn();

/// The functions that keep a pointer to a kernel's code.
pub const REGISTRARS: [&str; 1] = ["atexit"];

static HANDLERS: Mutex<Vec<Handler>> = Mutex::new(Vec::new());

pub extern "C" fn atexit(handler: Handler) -> c_int {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| at_exit(run_all));
    HANDLERS.lock().unwrap_or_else(PoisonError::into_inner).push(handler);
    0
}

extern "C" fn run_all() {
    // Windows may already have ended the other threads, one of which may have held the lock.
    let next = || HANDLERS.try_lock().ok()?.pop();
    while let Some(handler) = next() {
        // SAFETY: a handler leaves the list before its code is unloaded.
        unsafe { handler() };
    }
}

/// Runs `function` now instead of at exit, if it was given to `atexit`.
///
/// # Safety
/// `function` is the address of loaded code.
pub unsafe fn release_handler(function: usize) {
    let mut handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
    let due: Vec<_> = handlers.extract_if(.., |handler| *handler as usize == function).collect();
    drop(handlers);
    // SAFETY: the caller promises that the code is loaded.
    due.into_iter().for_each(|handler| unsafe { handler() });
}
