//! Converts the bytes of C strings and stored records to the system's strings.
//!
//! The other direction is `OsStr::as_encoded_bytes`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// The path or argument that `bytes` spell.
pub fn from_bytes(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

/// The length of the C string at `text`, or `limit` if it is longer.
///
/// # Safety
/// `text` is readable up to its NUL or for `limit` bytes.
pub unsafe fn bounded_length(text: *const std::ffi::c_char, limit: usize) -> usize {
    // SAFETY: the caller promises that the bytes are readable.
    unsafe { libc::strnlen(text, limit) }
}
