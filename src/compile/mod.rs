//! What every compiler shares: targets, binaries, signatures, the cache, and running clang.
//!
//! The compilers themselves are in the backends, which implement [`Compiler`]. Nothing here needs
//! an open device.

mod binary;
pub(crate) mod c;
pub(crate) mod cache;
mod compiler;
mod cpu_features;
pub(crate) mod disassemble;
pub(crate) mod dwarf;
pub(crate) mod elf;
pub(crate) mod encoding;
mod group_info;
pub(crate) mod helpers;
pub(crate) mod linker;
mod mangled;
mod options;
mod parallel;
pub(crate) mod passes;
pub(crate) mod portable;
pub(crate) mod python;
mod reported;
mod search;
pub(crate) mod signature;
pub(crate) mod source;
pub(crate) mod target;
mod target_flags;
pub(crate) mod toolchain;
mod zig;

use std::time::Duration;

pub use binary::Binary;
pub(crate) use binary::Format;
pub(crate) use compiler::Compiler;
pub use group_info::GroupInfo;
pub use options::{CompileOptions, Language};
pub(crate) use parallel::in_parallel;
pub(crate) use signature::Passing;
pub use signature::{Entry, Param, ParamKind, Signature};
pub(crate) use source::{MAX_SOURCE, prepare};
pub use target::Target;

use crate::error::{Error, Result, error};
use crate::{os, settings};

/// Sets or removes the calling thread's cancel check.
///
/// While the thread waits for a compiler, it calls `check` about every 20 ms. When `check` returns
/// true, the compiler is killed, and the compile fails with
/// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
pub fn set_compile_cancel_check(check: Option<Box<dyn FnMut() -> bool>>) {
    os::cancel::set(check);
}

pub(crate) fn cancelled() -> Error {
    error!(Cancelled, "the compile was cancelled by the thread's cancel check")
}

/// How long a compiler or disassembler may run.
pub(crate) fn time_limit() -> Result<Duration> {
    let limit = settings::COMPILE_TIMEOUT.parsed("a positive number of seconds", |text| {
        seconds(text).filter(|limit| !limit.is_zero())
    })?;
    Ok(limit.unwrap_or(Duration::from_secs(300)))
}

fn seconds(text: &str) -> Option<Duration> {
    let parse = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    os::cpu::in_default_float_mode(text, parse)
}
