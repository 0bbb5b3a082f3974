//! Everything that talks to the operating system or depends on the processor.
//!
//! A port to another system replaces this folder and nothing else.

pub mod accesses;
pub mod call;
pub mod cancel;
pub mod code;
pub mod companion;
pub mod compiler_runtime;
pub mod cpu;
pub mod direct;
pub mod fastrpc;
pub mod file;
pub mod fork;
pub mod futex;
pub mod kernel_context;
pub mod library;
mod lifeline;
pub mod mapping;
pub mod memory;
pub mod process;
pub mod publish;
pub mod resident;
pub mod storage;
pub mod text;
pub mod thread;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("libtgrt supports Linux on x86-64 and aarch64");

/// Whether a failure says only how things stood at that moment, and nothing of what was asked for.
/// No lasting conclusion may be drawn from it, such as that a file or a program is not there.
pub fn is_transient(cause: &std::io::Error) -> bool {
    use libc::{EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
    matches!(
        cause.raw_os_error(),
        Some(EAGAIN | EINTR | EIO | EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC)
    )
}
