//! Statuses, the version and settings.

use std::ffi::c_char;

use crate::error::{Error, ErrorKind, Result};

/// `TG_OK`, or why a call failed; `tg_last_error` has the details. Any other value is a failure too.
pub type tg_status = i32;

pub const TG_OK: tg_status = 0;
/// An argument is wrong; the message says which.
pub const TG_ERROR_INVALID_ARGUMENT: tg_status = 1;
/// A handle is NULL, freed, made up, of another kind, or from before a fork.
pub const TG_ERROR_INVALID_HANDLE: tg_status = 2;
/// A file, entry point or tensor does not exist.
pub const TG_ERROR_NOT_FOUND: tg_status = 3;
/// A driver, device or compiler is missing.
pub const TG_ERROR_UNAVAILABLE: tg_status = 4;
/// The request is valid, but this device or version cannot do it.
pub const TG_ERROR_UNSUPPORTED: tg_status = 5;
/// Memory ran out, or room in a queue that is blocked.
pub const TG_ERROR_OUT_OF_MEMORY: tg_status = 6;
/// Source did not compile or link; the message has the compiler's log.
pub const TG_ERROR_COMPILE: tg_status = 7;
/// Reading or writing a file failed.
pub const TG_ERROR_IO: tg_status = 8;
/// A wait ran out of time. Nothing else is wrong.
pub const TG_ERROR_TIMEOUT: tg_status = 9;
/// A kernel faulted, and the device cannot be used again.
pub const TG_ERROR_DEVICE_FAULT: tg_status = 10;
/// A bug in libtgrt or in a driver.
pub const TG_ERROR_INTERNAL: tg_status = 11;
/// The work can never run, as its device was closed or its signal freed.
pub const TG_ERROR_CANCELLED: tg_status = 12;

/// The version of this header, as `tg_abi_version` gives the library's.
pub const TG_ABI_VERSION: u32 = (1 << 16) | 1;

/// The timeout that waits for ever. A timeout of 0 polls.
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

/// What a host's function returned. A failure that we do not know counts as internal.
pub(super) fn from_host(status: tg_status, effect: &str) -> Result<()> {
    if status == TG_OK {
        return Ok(());
    }
    let known = FAILURES.iter().find(|failure| failure.0 == status);
    let kind = known.map_or(ErrorKind::Internal, |failure| failure.1);
    Err(Error::new(kind, format_args!("{effect} with status {status}")))
}

/// Returns `major << 16 | minor`. The major is 1, and a higher minor only adds.
#[unsafe(no_mangle)]
pub extern "C" fn tg_abi_version() -> u32 {
    TG_ABI_VERSION
}

/// Returns the name of a status, such as "TG_ERROR_IO", as a static string. Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tg_status_name(status: tg_status) -> *const c_char {
    let other = if status == TG_OK { c"TG_OK" } else { c"TG_ERROR_UNKNOWN" };
    FAILURES.iter().find(|failure| failure.0 == status).map_or(other, |failure| failure.2).as_ptr()
}
