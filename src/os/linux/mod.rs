//! The Linux port. [`crate::os`] lists what it supplies.

#[cfg(target_arch = "aarch64")]
pub mod aarch64_features;
mod access_log;
pub mod c_runtime;
pub mod child;
pub mod code;
pub mod cpu;
mod descriptor;
pub mod direct;
#[cfg(feature = "dsp")]
pub mod emulator;
#[cfg(feature = "dsp")]
pub mod fastrpc;
pub mod file;
pub mod fork;
pub mod futex;
pub mod helper;
mod kill_switch;
pub mod library;
pub mod mapping;
pub mod memory;
pub mod process;
pub mod publish;
#[cfg(feature = "dsp")]
pub mod shared_pages;
pub mod spare;
pub mod storage;
pub mod text;
pub mod thread;

/// Whether a failure may be temporary, such as running out of memory or descriptors. Such a failure
/// must not be cached as a fact, for example that a file or a program does not exist.
pub fn is_transient(cause: &std::io::Error) -> bool {
    use libc::{EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
    matches!(
        cause.raw_os_error(),
        Some(EAGAIN | EINTR | EIO | EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC)
    )
}
