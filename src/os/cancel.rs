//! Lets the host end a thread's wait for a child process, with no signal handler of ours.

use std::cell::Cell;
use std::io;

/// Says whether to give up.
pub type Check = Box<dyn FnMut() -> bool>;

thread_local! {
    static CHECK: Cell<Option<Check>> = const { Cell::new(None) };
}

/// Replaces this thread's check.
pub fn set(check: Option<Check>) {
    let _ = CHECK.try_with(|current| current.set(check));
}

/// Asks this thread's check. That may call the library, and is not asked again meanwhile.
pub fn is_requested() -> bool {
    let Some(mut check) = CHECK.try_with(Cell::take).ok().flatten() else { return false };
    let requested = check();
    set(Some(check));
    requested
}

/// Fails if this thread's check says to give up.
pub(super) fn check() -> io::Result<()> {
    if is_requested() { Err(io::Error::from_raw_os_error(libc::ECANCELED)) } else { Ok(()) }
}

/// Whether a wait failed because of the check.
pub fn caused(failure: &io::Error) -> bool {
    failure.raw_os_error() == Some(libc::ECANCELED)
}
