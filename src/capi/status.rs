//! Status codes and the ABI version.

use std::ffi::c_char;

use crate::error::{Error, ErrorKind, Result};

/// The result of a call: `TG_OK`, or the reason that it failed. `tg_last_error` returns the
/// details. Treat every value other than `TG_OK` as a failure, including values that are not listed
/// here.
pub type tg_status = i32;

/// The call succeeded.
pub const TG_OK: tg_status = 0;
/// An argument is not valid. The message names the argument.
pub const TG_ERROR_INVALID_ARGUMENT: tg_status = 1;
/// A handle is NULL, already freed, of the wrong kind, not from libtgrt, or inherited across a
/// fork.
pub const TG_ERROR_INVALID_HANDLE: tg_status = 2;
/// A file, entry point or tensor does not exist.
pub const TG_ERROR_NOT_FOUND: tg_status = 3;
/// A driver, device or compiler is missing.
pub const TG_ERROR_UNAVAILABLE: tg_status = 4;
/// The request is valid, but this device or this version of libtgrt does not support it.
pub const TG_ERROR_UNSUPPORTED: tg_status = 5;
/// Memory ran out, or too many commands are queued behind an unsatisfied wait.
pub const TG_ERROR_OUT_OF_MEMORY: tg_status = 6;
/// The source did not compile or link. The message includes the compiler's log.
pub const TG_ERROR_COMPILE: tg_status = 7;
/// Reading or writing a file failed.
pub const TG_ERROR_IO: tg_status = 8;
/// A wait timed out. The work that it waited for is not affected.
pub const TG_ERROR_TIMEOUT: tg_status = 9;
/// A kernel faulted, and the device cannot be used again.
pub const TG_ERROR_DEVICE_FAULT: tg_status = 10;
/// libtgrt or a driver has a bug.
pub const TG_ERROR_INTERNAL: tg_status = 11;
/// The application cancelled the work, or the work can never run because its device was closed or
/// its signal was freed.
pub const TG_ERROR_CANCELLED: tg_status = 12;

/// The ABI version of this header. `tg_abi_version` returns that of the loaded library.
pub const TG_ABI_VERSION: u32 = (1 << 16) | 3;

/// A timeout that never expires. A timeout of 0 polls without waiting.
pub const TG_FOREVER: u64 = 0xffff_ffff_ffff_ffff;

const FAILURES: [(tg_status, ErrorKind, &std::ffi::CStr); 12] = [
    (TG_ERROR_INVALID_ARGUMENT, ErrorKind::InvalidArgument, c"TG_ERROR_INVALID_ARGUMENT"),
    (TG_ERROR_INVALID_HANDLE, ErrorKind::InvalidHandle, c"TG_ERROR_INVALID_HANDLE"),
    (TG_ERROR_NOT_FOUND, ErrorKind::NotFound, c"TG_ERROR_NOT_FOUND"),
    (TG_ERROR_UNAVAILABLE, ErrorKind::Unavailable, c"TG_ERROR_UNAVAILABLE"),
    (TG_ERROR_UNSUPPORTED, ErrorKind::Unsupported, c"TG_ERROR_UNSUPPORTED"),
    (TG_ERROR_OUT_OF_MEMORY, ErrorKind::OutOfMemory, c"TG_ERROR_OUT_OF_MEMORY"),
    (TG_ERROR_COMPILE, ErrorKind::Compile, c"TG_ERROR_COMPILE"),
    (TG_ERROR_IO, ErrorKind::Io, c"TG_ERROR_IO"),
    (TG_ERROR_TIMEOUT, ErrorKind::Timeout, c"TG_ERROR_TIMEOUT"),
    (TG_ERROR_DEVICE_FAULT, ErrorKind::DeviceFault, c"TG_ERROR_DEVICE_FAULT"),
    (TG_ERROR_INTERNAL, ErrorKind::Internal, c"TG_ERROR_INTERNAL"),
    (TG_ERROR_CANCELLED, ErrorKind::Cancelled, c"TG_ERROR_CANCELLED"),
];

/// Converts the status that an application's callback returned. `effect` starts the error message.
/// An unknown status becomes an internal error.
pub(super) fn from_callback(status: tg_status, effect: &str) -> Result<()> {
    if status == TG_OK {
        return Ok(());
    }
    let known = FAILURES.iter().find(|failure| failure.0 == status);
    let kind = known.map_or(ErrorKind::Internal, |failure| failure.1);
    Err(Error::new(kind, format_args!("{effect} with status {status}")))
}

/// Returns the library's ABI version as `major << 16 | minor`. The major version is 1. A higher
/// minor version adds to the API and changes nothing that exists.
#[unsafe(no_mangle)]
pub extern "C" fn tg_abi_version() -> u32 {
    TG_ABI_VERSION
}

/// Returns the name of a status, such as "TG_ERROR_IO". The string is static and never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tg_status_name(status: tg_status) -> *const c_char {
    let other = if status == TG_OK { c"TG_OK" } else { c"TG_ERROR_UNKNOWN" };
    FAILURES.iter().find(|failure| failure.0 == status).map_or(other, |failure| failure.2).as_ptr()
}
