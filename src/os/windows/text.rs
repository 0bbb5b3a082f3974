//! Converts the bytes of C strings and stored records, which are UTF-8, to the system's strings.
//!
//! The other direction is `OsStr::as_encoded_bytes`.

use std::ffi::{OsStr, c_char};

/// No file can have `<` in its name, so using this as a path fails, with a message that quotes it.
/// Replacing only the bad bytes could make two different paths name one file.
const NOT_UTF8: &str = "<text that is not UTF-8>";

unsafe extern "C" {
    fn strnlen(text: *const c_char, limit: usize) -> usize;
}

/// The path or argument that `bytes` spell.
pub fn from_bytes(bytes: &[u8]) -> &OsStr {
    str::from_utf8(bytes).unwrap_or(NOT_UTF8).as_ref()
}

/// The length of the C string at `text`, or `limit` if it is longer.
///
/// # Safety
/// `text` is readable up to its NUL or for `limit` bytes.
pub unsafe fn bounded_length(text: *const c_char, limit: usize) -> usize {
    // SAFETY: the caller promises that the bytes are readable.
    unsafe { strnlen(text, limit) }
}
