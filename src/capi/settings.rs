//! Changing settings from C.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert;
use super::status::tg_status;

/// Sets what the environment variable `name` would, such as "TGRT_THREADS", for the whole process
/// and without touching the environment.
///
/// An empty `value` means the default, and NULL gives the say back to the environment. An unknown
/// name or a bad value is refused, and changes nothing. Changing "TGRT_TRACE" finishes one trace
/// and starts the next, and can fail as a file can.
///
/// # Safety
/// Both are C strings, though `value` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_configure(name: *const c_char, value: *const c_char) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises C strings.
        let (name, value) = unsafe { (convert::text("name", name)?, convert::optional(value)) };
        crate::configure(name, value)
    })
}
