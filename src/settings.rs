//! Process-wide settings. Each has one name, which is both its environment variable and its name in
//! `configure`.
//!
//! Values are read when they are needed, never when the library loads. Nothing here takes a lock,
//! so a forked child can read its settings whatever the parent's other threads were doing.

use std::ffi::{OsStr, OsString};
use std::sync::atomic::{AtomicPtr, Ordering};

use once_cell::race::OnceBox;

use crate::error::{Result, error};

/// One named setting.
pub struct Setting {
    pub name: &'static str,
    /// The value that was set through the API, or null. It points into `stored`.
    current: AtomicPtr<OsString>,
    /// A linked list of every distinct value that has been set. No value is ever freed, because
    /// readers hold no lock.
    stored: OnceBox<ValueNode>,
}

struct ValueNode {
    value: OsString,
    next: OnceBox<ValueNode>,
}

pub static CACHE_DIR: Setting = Setting::new("TGRT_CACHE_DIR");
pub static CACHE_LIMIT: Setting = Setting::new("TGRT_CACHE_LIMIT");
pub static CC: Setting = Setting::new("TGRT_CC");
pub static CL_EXCLUDE: Setting = Setting::new("TGRT_CL_EXCLUDE");
pub static CL_LIB: Setting = Setting::new("TGRT_CL_LIB");
pub static CL_PLATFORM: Setting = Setting::new("TGRT_CL_PLATFORM");
pub static COMPILE_TIMEOUT: Setting = Setting::new("TGRT_COMPILE_TIMEOUT");
pub static CUDA_LIB: Setting = Setting::new("TGRT_CUDA_LIB");
pub static DEVICE: Setting = Setting::new("TGRT_DEVICE");
pub static DIRECT_READS: Setting = Setting::new("TGRT_DIRECT_READS");
pub static DSP_PATH: Setting = Setting::new("TGRT_DSP_PATH");
pub static HELPER_IDLE: Setting = Setting::new("TGRT_HELPER_IDLE");
pub static HIP_LIB: Setting = Setting::new("TGRT_HIP_LIB");
pub static HIPRTC_LIB: Setting = Setting::new("TGRT_HIPRTC_LIB");
pub static LLVM_LIB: Setting = Setting::new("TGRT_LLVM_LIB");
pub static LOG: Setting = Setting::new("TGRT_LOG");
pub static NVRTC_LIB: Setting = Setting::new("TGRT_NVRTC_LIB");
pub static POOL_LIMIT: Setting = Setting::new("TGRT_POOL_LIMIT");
pub static QEMU_HEXAGON: Setting = Setting::new("TGRT_QEMU_HEXAGON");
pub static THREADS: Setting = Setting::new("TGRT_THREADS");
pub static TRACE: Setting = Setting::new("TGRT_TRACE");

impl Setting {
    const fn new(name: &'static str) -> Self {
        Self { name, current: AtomicPtr::new(std::ptr::null_mut()), stored: OnceBox::new() }
    }

    /// Returns the value that was set through the API, or else the environment's. An empty value
    /// selects the default, and is returned as `None`.
    pub fn get(&self) -> Option<OsString> {
        // SAFETY: `current` is null or points into `stored`, which is never freed or changed.
        let value = unsafe { self.current.load(Ordering::Acquire).as_ref() };
        value.cloned().or_else(|| std::env::var_os(self.name)).filter(|value| !value.is_empty())
    }

    fn intern(&'static self, value: &OsStr) -> &'static OsString {
        let mut link = &self.stored;
        loop {
            let node = link
                .get_or_init(|| Box::new(ValueNode { value: value.into(), next: OnceBox::new() }));
            if node.value == value {
                return &node.value;
            }
            link = &node.next;
        }
    }

    /// Parses the value with `parse`. `expected` describes a valid value, for the error message.
    pub fn parsed<T>(
        &self,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get() else { return Ok(None) };
        let parsed = value.to_str().map(str::trim).and_then(parse);
        let invalid = || error!(InvalidArgument, "{} is {value:?}; expected {expected}", self.name);
        parsed.map(Some).ok_or_else(invalid)
    }

    /// Parses the value as a number of bytes.
    pub fn bytes(&self) -> Result<Option<u64>> {
        self.parsed("a number of bytes, such as 4096, 64K, 256M or 2G", parse_bytes)
    }

    /// Parses the value as on or off.
    pub fn switch(&self) -> Result<Option<bool>> {
        self.parsed("1 or 0", |text| match text.to_ascii_lowercase().as_str() {
            "1" | "on" | "true" | "yes" => Some(true),
            "0" | "off" | "false" | "no" => Some(false),
            _ => None,
        })
    }

    /// Overrides the environment, or with `None` removes the override. If `apply` fails, the
    /// previous value is restored.
    pub fn change(&'static self, value: Option<&OsStr>, apply: fn() -> Result<()>) -> Result<()> {
        let previous = self.current.load(Ordering::Acquire);
        let pointer = value.map_or(std::ptr::null(), |value| self.intern(value) as *const OsString);
        self.current.store(pointer.cast_mut(), Ordering::Release);
        apply().inspect_err(|_| self.current.store(previous, Ordering::Release))
    }
}

fn parse_bytes(text: &str) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        assert_eq!(parse_bytes("4096"), Some(4096));
        assert_eq!(parse_bytes("64k"), Some(64 << 10));
        assert_eq!(parse_bytes("2 GiB"), Some(2 << 30));
        for bad in ["", "G", "-1", "1.5G", "99999999999999G", "7 dwarfs"] {
            assert_eq!(parse_bytes(bad), None, "{bad}");
        }
    }
}
