//! Turns the result of every export into a status, and keeps panics from unwinding into C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;

use super::status::{TG_OK, tg_status};
use super::strings::to_c_string;
use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::log::{Level, log, write_stderr};

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
    /// Used after `LAST_ERROR` has been destroyed, which happens before exit handlers and C++
    /// static destructors run. `LATE_ERROR` has no destructor, so its last message is never freed.
    static LATE_ERROR: ManuallyDrop<RefCell<Option<CString>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

fn with_last_error<T>(access: impl Fn(&RefCell<Option<CString>>) -> T) -> T {
    LAST_ERROR.try_with(&access).unwrap_or_else(|_| LATE_ERROR.with(|late| access(late)))
}

/// Runs the body of an export, and reports an error or a panic as a status.
#[inline(always)]
pub fn boundary(body: impl FnOnce() -> Result<()>) -> tg_status {
    if crate::os::fork::is_terminating() {
        return fail_during_exit();
    }
    match catch_panic(body) {
        Ok(()) => TG_OK,
        Err(error) => report(&error),
    }
}

/// Fails a call from a DLL that is being unloaded at exit. The workers are gone by then, and may
/// have left any lock held, including the log's.
#[cold]
fn fail_during_exit() -> tg_status {
    let message = c"the process is exiting, and the library's threads have been stopped";
    with_last_error(|last| last.replace(Some(message.into())));
    ErrorKind::Unavailable as tg_status
}

/// Logs `error`, stores it for `tg_last_error`, and returns its status.
#[cold]
pub fn report(error: &Error) -> tg_status {
    if error.kind() == ErrorKind::Timeout {
        // Skip the application's log callback, because polling times out routinely.
        write_stderr(Level::Error, format_args!("{error}"));
    } else {
        log!(Error, "{error}");
    }
    with_last_error(|last| last.replace(Some(to_c_string(error.to_string()))));
    error.kind() as tg_status
}

/// Returns the message of the calling thread's last failure, including any compiler log.
///
/// The string belongs to the library, is never NULL, and is valid until this thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn tg_last_error() -> *const c_char {
    with_last_error(|last| last.borrow().as_deref().unwrap_or(c"").as_ptr())
}

/// Stops Rust from printing panics, since they are reported as statuses. The shared library has its
/// own copy of the standard library, so this does not change the panic hook of a Rust application.
pub fn route_panics_to_log() {
    // Skip this in a forked child: it already has the hook, and may have inherited the hook's lock
    // in the locked state.
    if crate::os::fork::generation() == 0 && !cfg!(test) {
        std::panic::set_hook(Box::new(|panic| log!(Error, "{panic}")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(
            boundary(|| panic!("index {} is\0 wrong", 7)),
            super::super::status::TG_ERROR_INTERNAL
        );
        // SAFETY: the message lives until this thread's next failure.
        let message = unsafe { std::ffi::CStr::from_ptr(tg_last_error()) };
        assert_eq!(message, c"internal error: index 7 is\\0 wrong");
    }
}
