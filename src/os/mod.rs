//! The one interface to the operating system and the processor.
//!
//! - `linux/`, `macos/` and `windows/` have the system calls, and `unix/` has those that the first
//!   two share. One of the three is selected as `system` below.
//! - `arch/` has the assembly, and whatever else depends on the processor.
//! - The other files are the same on every system.
//!
//! A port must supply each name that this file imports from `system`, and these, which the shared
//! files use: `c_runtime`, a file's identity and change time, `fork::count_forks`, `memory::Stack`
//! and, on aarch64, `aarch64_features`. The comments in `unix/` and `linux/` state the contracts.
//!
//! The interface exposes no descriptor, error number or signal number. The exception is `fastrpc`,
//! a Linux driver whose protocol names buffers by descriptor.

// A build with fewer devices uses only part of the interface.
#![cfg_attr(
    not(all(feature = "cuda", feature = "hip", dsp_devices, feature = "disk")),
    allow(unused_imports)
)]
// Only Linux uses all of the shared files.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

#[cfg(not(any(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    all(target_os = "macos", any(target_arch = "x86_64", target_arch = "aarch64")),
    all(target_os = "windows", target_arch = "x86_64"),
)))]
compile_error!("libtgrt supports Linux and macOS on x86-64 and aarch64, and Windows on x86-64");

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
#[cfg(windows)]
use windows as system;

pub mod accesses;
mod arch;
pub mod cancel;
pub mod compiler_runtime;
#[cfg(any(target_os = "macos", dsp_devices, test))]
pub mod free_ranges;
pub mod kernel_context;
#[cfg(not(target_os = "linux"))]
mod no_spare;
mod outcome;
mod process_local;
mod stamp;

pub use arch::call;
#[cfg(dsp_devices)]
pub use system::fastrpc;
pub use system::is_transient;

/// An operating system. Each has its own calling convention and C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    Windows,
    MacOs,
}

impl System {
    /// The system that this build runs on.
    pub const HOST: Self = match () {
        _ if cfg!(target_os = "windows") => Self::Windows,
        _ if cfg!(target_os = "macos") => Self::MacOs,
        _ => Self::Linux,
    };
}

/// Executable memory.
pub mod code {
    pub use super::system::code::CodeRegion;
}

/// The processor's identity, caches and floating-point mode.
pub mod cpu {
    pub use super::arch::{in_default_float_mode, model, prefetch_for_write};
    pub use super::system::cpu::name;
}

/// Reads that bypass the page cache. Where `DirectReads::new` fails, callers use ordinary reads.
pub mod direct {
    pub use super::system::direct::{ALIGNMENT, DirectReads};
}

/// The process that simulates a DSP.
#[cfg(dsp_devices)]
pub mod emulator {
    pub use super::system::emulator::EmulatorProcess;
}

/// Files and folders.
pub mod file {
    pub use super::stamp::Stamp;
    pub use super::system::file::{
        cache_folder, check_size_limit, create, create_private_folder, is_executable,
        is_stream_device, list, open_for_reading, write_at, write_stderr,
    };
}

/// `fork` and `exit`. On a system without `fork`, `generation` is always 0.
pub mod fork {
    pub use super::process_local::ProcessLocal;
    #[cfg(windows)]
    pub use super::system::fork::is_terminating;
    pub use super::system::fork::{at_exit, generation};

    /// Whether the system has stopped all other threads, whatever locks they held. Only Windows
    /// runs code after that.
    #[cfg(unix)]
    #[inline(always)]
    pub const fn is_terminating() -> bool {
        false
    }
}

/// Waiting on a word of memory.
pub mod futex {
    pub use super::system::futex::{wait, wake};
    #[cfg(dsp_devices)]
    pub use super::system::futex::{wait_shared, wake_shared};
}

/// Child processes that run a program embedded in the library, and answer requests.
pub mod helper {
    pub use super::outcome::Answer;
    pub use super::system::child::exit_from_status;
    pub use super::system::helper::HelperProcess;
}

/// Shared libraries.
pub mod library {
    pub use super::system::library::{
        LazyLibrary, Library, file_at, is_system_library, loaded_with_prefix, search_inputs,
    };
}

/// Files mapped into memory.
pub mod mapping {
    pub use super::system::mapping::{Mapping, copy};
}

/// Anonymous memory.
pub mod memory {
    pub use super::system::memory::{HUGE_PAGE, HugePages, page_size, physical_size};
    #[cfg(dsp_devices)]
    pub use super::system::shared_pages::SharedPages;
}

/// Running compilers and other tools. Where `Spare::start` fails, callers use `run`.
pub mod process {
    #[cfg(not(target_os = "linux"))]
    pub use super::no_spare::Spare;
    pub use super::outcome::{Exit, Fault, Finished};
    pub use super::system::process::{
        INPUT_PATH, OUTPUT_PATH, SIDE_OUTPUT_PATH, file_path, find_program, inheritance, run,
        search_path,
    };
    #[cfg(target_os = "linux")]
    pub use super::system::spare::Spare;
}

/// Replacing a file atomically.
pub mod publish {
    pub use super::system::publish::{bytes, durably};
}

/// The files that hold users' data.
pub mod storage {
    use std::io;

    pub use super::system::storage::{
        File, describe, flush, identify, is_block_device, is_deleted, native_handle, open, read,
        remove, replace, reserve, seems_cached, shared_memory_path, size, sync_name, write,
    };

    /// Identifies a file: its file system, and its number in that file system.
    pub type Identity = (u64, u64);

    /// How to open a file.
    #[derive(Clone, Copy)]
    pub struct Access {
        /// Allow writing, and create the file if it does not exist.
        pub write: bool,
        /// For a folder that all users share: follow no link, and give other users no access.
        pub private: bool,
    }

    /// The error for a file that was truncated while in use.
    pub fn shrunk() -> io::Error {
        io::Error::new(io::ErrorKind::UnexpectedEof, "the file has shrunk")
    }
}

/// Conversions from C strings and stored bytes, and to messages.
pub mod text {
    pub use super::system::text::{bounded_length, from_bytes};

    /// A path in quotes, for a message. Windows' separators are not escaped.
    pub fn quoted(path: &std::path::Path) -> String {
        let text = format!("{path:?}");
        if cfg!(windows) { text.replace(r"\\", r"\") } else { text }
    }
}

/// Threads.
pub mod thread {
    #[cfg(windows)]
    pub use super::system::thread::cores;
    pub use super::system::thread::with_builder;

    /// How many threads can run at once, given the process's affinity and CPU quota.
    #[cfg(unix)]
    pub fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}
