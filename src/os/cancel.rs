//! Lets the host cancel a thread's wait for a child process, without a signal handler.

use std::cell::Cell;
use std::{fmt, io};

/// Returns true to cancel.
pub type Check = Box<dyn FnMut() -> bool>;

thread_local! {
    static CHECK: Cell<Option<Check>> = const { Cell::new(None) };
}

#[derive(Debug)]
struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cancelled")
    }
}

impl std::error::Error for Cancelled {}

/// Replaces this thread's check.
pub fn set(check: Option<Check>) {
    let _ = CHECK.try_with(|current| current.set(check));
}

/// Calls this thread's check. The check may call the library, so it is unset while it runs.
pub fn is_requested() -> bool {
    let Some(mut check) = CHECK.try_with(Cell::take).ok().flatten() else { return false };
    let requested = check();
    set(Some(check));
    requested
}

/// Fails if this thread's check returns true.
pub(super) fn check() -> io::Result<()> {
    if is_requested() { Err(io::Error::other(Cancelled)) } else { Ok(()) }
}

/// Whether `failure` is a cancellation.
pub fn caused(failure: &io::Error) -> bool {
    failure.get_ref().is_some_and(|cause| cause.is::<Cancelled>())
}
