//! The macOS port, for macOS 11 and later. [`crate::os`] lists what it supplies.
//!
//! `darwin.rs` has the calls that only Apple's systems have. The other files make POSIX calls, so
//! Linux builds them for their unit tests, with `stand_in.rs` in its place. Function names in
//! comments that are not in the manual pages are those of XNU, the kernel.

#[cfg(all(target_os = "macos", target_arch = "aarch64"))]
pub mod aarch64_features;
#[cfg(target_os = "macos")]
pub mod c_runtime;
pub mod code;
pub mod cpu;
#[cfg(target_os = "macos")]
mod darwin;
pub mod direct;
pub mod file;
pub mod futex;
#[cfg(target_os = "macos")]
pub mod helper;
pub mod library;
pub mod mapping;
pub mod memory;
pub mod process;
mod shared_memory;
#[cfg(not(target_os = "macos"))]
mod stand_in;
pub mod storage;
mod wait_table;
mod watchdog;

#[cfg(not(target_os = "macos"))]
use stand_in as darwin;

pub use crate::os::unix::{child, fork, is_transient, publish, text, thread};
