//! The Windows port, for Windows 10 and later. [`crate::os`] lists what it supplies.

pub mod c_runtime;
pub mod child;
pub mod code;
mod command_line;
pub mod cpu;
pub mod direct;
pub mod file;
pub mod fork;
pub mod futex;
pub mod helper;
pub mod library;
pub mod mapping;
pub mod memory;
mod pipe;
pub mod process;
pub mod publish;
mod scratch;
mod section;
mod security;
pub mod storage;
pub mod text;
pub mod thread;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::path::Path;

use windows_sys::Win32::Foundation::{self as codes, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::core::BOOL;

/// Whether a failure may be temporary, such as running out of memory, or a virus scanner having the
/// file open. Such a failure must not be cached as a fact, for example that a file does not exist.
pub fn is_transient(cause: &io::Error) -> bool {
    const TRANSIENT: [u32; 13] = [
        codes::ERROR_COMMITMENT_LIMIT,
        codes::ERROR_DISK_FULL,
        codes::ERROR_HANDLE_DISK_FULL,
        codes::ERROR_IO_DEVICE,
        codes::ERROR_LOCK_VIOLATION,
        codes::ERROR_NETNAME_DELETED,
        codes::ERROR_NOT_ENOUGH_MEMORY,
        codes::ERROR_NOT_ENOUGH_QUOTA,
        codes::ERROR_NO_SYSTEM_RESOURCES,
        codes::ERROR_OPERATION_ABORTED,
        codes::ERROR_OUTOFMEMORY,
        codes::ERROR_SHARING_VIOLATION,
        codes::ERROR_TOO_MANY_OPEN_FILES,
    ];
    TRANSIENT.iter().any(|&code| is_error(cause, code))
}

fn is_error(cause: &io::Error, code: u32) -> bool {
    cause.raw_os_error() == Some(code as i32)
}

/// Converts the result of a call that returns zero on failure.
fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Converts the result of a call that returns a handle.
///
/// # Safety
/// The call has just returned `handle`, and nothing else will close it.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// `text` as UTF-16 with a final NUL.
fn wide(text: &OsStr) -> io::Result<Vec<u16>> {
    if text.as_encoded_bytes().contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the text contains a NUL"));
    }
    Ok(text.encode_wide().chain([0]).collect())
}

/// `path` in the form that system calls take: absolute, and with a prefix if it is too long for
/// them otherwise.
fn wide_path(path: &Path) -> io::Result<Vec<u16>> {
    /// The limit for a folder, which is below that for a file.
    const LONGEST: usize = 247;
    let path = wide(std::path::absolute(path)?.as_os_str())?;
    let starts_with = |text: &str| path.iter().copied().take(text.len()).eq(text.encode_utf16());
    let (prefix, skipped) = match () {
        () if path.len() <= LONGEST || starts_with(r"\\?\") || starts_with(r"\\.\") => ("", 0),
        () if starts_with(r"\\") => (r"\\?\UNC\", 2),
        () => (r"\\?\", 0),
    };
    Ok(prefix.encode_utf16().chain(path.into_iter().skip(skipped)).collect())
}
