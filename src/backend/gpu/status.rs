//! Turns a driver's codes into errors.

use std::ffi::c_char;

use super::vendor::Vendor;
use crate::error::{Error, ErrorKind};

/// The vendors number their codes alike, as far as both have them.
#[cold]
pub fn failure(vendor: &dyn Vendor, function: &str, code: u32) -> Error {
    let kind = match code {
        1 | 9 | 400 | 701 | 912 => ErrorKind::InvalidArgument,
        2 => ErrorKind::OutOfMemory,
        3 | 4 | 34..=36 | 46 | 100..=102 | 709 | 802..=809 => ErrorKind::Unavailable,
        200 | 209 | 221..=225 | 712 | 800 | 801 | 811 | 812 | 900..=908 => ErrorKind::Unsupported,
        218 | 300 | 302 | 303 => ErrorKind::Compile,
        500 => ErrorKind::NotFound,
        // After these the context is of no more use.
        214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => ErrorKind::DeviceFault,
        _ => ErrorKind::Internal,
    };
    let described =
        vendor.describe(code).unwrap_or_else(|| "a code that the driver cannot name".into());
    Error::new(kind, format_args!("{function} failed with {described} ({code})"))
}

/// Joins the two strings that a driver has for a code.
///
/// # Safety
/// Each is null or a C string.
pub unsafe fn join_description(name: *const c_char, text: *const c_char) -> Option<String> {
    let read = |string: *const c_char| {
        // SAFETY: the caller vouches for both.
        (!string.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(string) }.to_string_lossy())
    };
    let name = read(name)?;
    Some(
        read(text)
            .filter(|text| *text != name)
            .map_or_else(|| name.to_string(), |text| format!("{name}: {text}")),
    )
}
