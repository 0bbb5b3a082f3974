//! Changing settings from C.

use std::ffi::c_char;

use super::boundary::boundary;
use super::convert;
use super::status::tg_status;

/// Changes a setting for the whole process. `name` is the setting's environment variable, such as
/// "TGRT_THREADS". The environment itself is not changed.
///
/// An empty `value` selects the default. NULL removes the override, so that the environment
/// variable applies again. An unknown name or a bad value is `TG_ERROR_INVALID_ARGUMENT`. Changing
/// "TGRT_TRACE" finishes the current trace and starts a new one, which fails if a trace file cannot
/// be written.
///
/// # Safety
/// `name` must be a C string, and `value` a C string or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tg_configure(name: *const c_char, value: *const c_char) -> tg_status {
    boundary(|| {
        // SAFETY: the caller promises C strings.
        let (name, value) = unsafe { (convert::text("name", name)?, convert::optional(value)) };
        crate::configure(name, value)
    })
}
