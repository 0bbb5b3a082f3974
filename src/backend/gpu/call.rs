//! Calls driver functions, and turns the codes that they return into errors.

use std::ffi::{CStr, c_char};

use super::api::Status;
use super::vendor::VendorStatus;
use crate::error::Error;

/// Calls a function of a table and returns its [`Status`]: `status_of!(vendor, api.free(address))`.
/// The call is unsafe.
macro_rules! status_of {
    ($vendor:expr, $($function:ident).+($($argument:expr),* $(,)?)) => {{
        let status = ($($function).+.call)($($argument),*);
        if status != $crate::backend::gpu::api::Status::SUCCESS {
            $crate::backend::gpu::vendor::VendorStatus::clear_last_error($vendor, status);
        }
        status
    }};
}
pub(in crate::backend) use status_of;

/// Like [`status_of`], but returns a `Result` whose error names the function.
macro_rules! call {
    ($vendor:expr, $($function:ident).+($($argument:expr),* $(,)?)) => {
        match $crate::backend::gpu::call::status_of!($vendor, $($function).+($($argument),*)) {
            $crate::backend::gpu::api::Status::SUCCESS => Ok(()),
            status => Err($crate::backend::gpu::call::failure($vendor, $($function).+.name, status)),
        }
    };
}
pub(in crate::backend) use call;

/// Returns the error for a call of `function` that returned `status`.
#[cold]
pub fn failure(vendor: &dyn VendorStatus, function: &str, status: Status) -> Error {
    let description =
        vendor.describe(status).unwrap_or_else(|| "a code that the driver cannot name".into());
    let kind = vendor.error_kind(status);
    Error::new(kind, format_args!("{function} failed with {description} ({})", status.0))
}

/// Joins a driver's name for a code and its explanation, as in `NAME: explanation`.
///
/// # Safety
/// Each pointer is null or a C string.
pub unsafe fn join_description(name: *const c_char, text: *const c_char) -> Option<String> {
    let read = |string: *const c_char| {
        // SAFETY: the caller guarantees that a non-null pointer is a C string.
        (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy())
    };
    let name = read(name)?;
    Some(match read(text) {
        Some(text) if text != name => format!("{name}: {text}"),
        _ => name.into(),
    })
}
