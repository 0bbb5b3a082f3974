//! The Linux port. [`crate::os`] lists what it supplies.

#[cfg(target_arch = "aarch64")]
pub mod aarch64_features;
mod access_log;
pub mod c_runtime;
pub mod code;
pub mod cpu;
pub mod direct;
#[cfg(feature = "dsp")]
pub mod emulator;
#[cfg(feature = "dsp")]
pub mod fastrpc;
pub mod file;
pub mod futex;
pub mod helper;
mod kill_switch;
pub mod library;
pub mod mapping;
pub mod memory;
pub mod process;
#[cfg(feature = "dsp")]
pub mod shared_pages;
pub mod spare;
pub mod storage;

use super::unix::descriptor;
pub use super::unix::{child, fork, is_transient, publish, text, thread};

// Most of the macOS port makes only POSIX calls, so its unit tests run here too.
#[cfg(test)]
#[allow(dead_code, unused_imports)]
#[path = "../macos/mod.rs"]
mod macos;
