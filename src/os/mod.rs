//! Everything that talks to the operating system or depends on the processor.
//!
//! A port to another system replaces this folder and nothing else.

pub mod code;
pub mod companion;
pub mod cpu;
pub mod direct;
pub mod fastrpc;
pub mod file;
pub mod fork;
pub mod futex;
pub mod kernel_context;
pub mod library;
pub mod mapping;
pub mod memory;
pub mod process;
pub mod resident;
pub mod storage;
pub mod thread;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("libtgrt supports Linux on x86-64 and aarch64");
