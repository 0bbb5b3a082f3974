//! Types and helpers for the arguments of both drivers' exported C functions.

use std::ffi::{CStr, c_char, c_int};
use std::fmt;

use crate::require;
use crate::status::{INVALID_VALUE, Result};

/// A driver object. Handles are never reused, and are not addresses.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(pub(crate) usize);

impl Handle {
    /// No object.
    pub const NULL: Self = Self(0);
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// An output parameter. Only a C caller can create one, and it is null or a writable pointer.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Stores a required result. A null pointer is a violation.
    pub fn put(self, value: T) -> Result {
        require!(!self.0.is_null(), INVALID_VALUE, "the pointer for the result is null");
        self.put_optional(value);
        Ok(())
    }

    /// Stores an optional result, unless the caller passed null.
    pub fn put_optional(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: a non-null `Out` is writable.
            unsafe { self.0.write(value) };
        }
    }
}

/// Reads the name of a kernel or function.
///
/// # Safety
/// `name` must be null or a C string.
pub unsafe fn read_name(name: *const c_char) -> Result<String> {
    require!(!name.is_null(), INVALID_VALUE, "the name is null");
    // SAFETY: guaranteed by the caller.
    Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
}

/// Writes as much of `text` as fits before a NUL, and returns the number of bytes of text written.
///
/// # Safety
/// `buffer` must be null or valid for writing `capacity` bytes.
pub unsafe fn write_text(text: &str, buffer: *mut c_char, capacity: c_int) -> Result<usize> {
    require!(
        !buffer.is_null() && capacity > 0,
        INVALID_VALUE,
        "the buffer for the text is null or empty"
    );
    let length = text.len().min(capacity as usize - 1);
    // SAFETY: `length` is below the capacity.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
    Ok(length)
}

/// Refuses any flag that is not among `known`.
pub fn check_flags(flags: impl Into<u64>, known: u32) -> Result {
    let unknown = flags.into() & !u64::from(known);
    require!(unknown == 0, INVALID_VALUE, "the flags {unknown:#x} are not supported");
    Ok(())
}
