//! What the Linux and macOS ports share. Nothing here imports either of them.

pub mod child;
pub mod descriptor;
pub mod file;
pub mod fork;
pub mod helper;
pub mod library;
pub mod mapping;
pub mod memory;
pub mod process;
pub mod publish;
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
