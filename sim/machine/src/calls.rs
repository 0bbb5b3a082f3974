//! Wraps every exported function, to count its calls and to inject the failures of `TGRT_SIM_FAIL`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Mutex;

use crate::abi::read_name;
use crate::settings::SETTINGS;
use crate::status::{DEINITIALIZED, NOT_INITIALIZED, Result, SUCCESS, Status};
use crate::{refuse, state};

static COUNTS: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

thread_local! {
    static CURRENT_FUNCTION: Cell<&'static str> = const { Cell::new("") };
}

/// Runs the body of the exported function `name`.
pub fn call(name: &'static str, body: impl FnOnce() -> Result) -> Status {
    match forced_failure(name) {
        Some(status) => status,
        None => body().err().unwrap_or(SUCCESS),
    }
}

/// Returns a status if the call must fail without running.
fn forced_failure(name: &'static str) -> Option<Status> {
    // The child of a fork has no workers, and may have inherited held locks.
    if state::forked() {
        return Some(NOT_INITIALIZED);
    }
    CURRENT_FUNCTION.set(name);
    if state::is_shut_down() {
        return Some(refuse(
            DEINITIALIZED,
            "called after the exit handlers; the real HIP runtime would crash",
        ));
    }
    let count = *COUNTS.lock().unwrap().entry(name).and_modify(|count| *count += 1).or_insert(1);
    let mut failures = SETTINGS.failures.iter().filter(|failure| failure.function == name);
    failures.find(|failure| failure.nth.is_none_or(|nth| nth == count)).map(|found| found.status)
}

/// Returns the name of the exported function that this thread is in.
pub(crate) fn running() -> &'static str {
    CURRENT_FUNCTION.get()
}

/// How often the exported function `name` has been called.
///
/// # Safety
/// `name` must be null or a C string.
pub unsafe fn count(name: *const c_char) -> u64 {
    // SAFETY: guaranteed by the caller.
    let name = unsafe { read_name(name) }.unwrap_or_default();
    COUNTS.lock().unwrap().get(name.as_str()).copied().unwrap_or(0)
}
