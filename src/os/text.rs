//! Converts the bytes of C strings and stored records to the system's strings.
//!
//! The other direction is `OsStr::as_encoded_bytes`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// The path or argument that `bytes` spell.
pub fn from_bytes(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}
