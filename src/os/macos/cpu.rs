//! What macOS reports about the processor.

use std::ffi::CStr;

use super::darwin;

/// The processor's product name, if the system reports one.
pub fn name() -> Option<String> {
    let value = darwin::sysctl(c"machdep.cpu.brand_string")?;
    Some(CStr::from_bytes_until_nul(&value).ok()?.to_string_lossy().trim().into())
}
