//! Hooks for `exit`. Windows has no `fork`.
//!
//! A process ends in two steps. First the application's C runtime calls its exit handlers. Then
//! `ExitProcess` stops all other threads, whatever locks they hold, and calls each DLL's handlers.

use std::ffi::{CStr, c_int, c_void};

use super::library;

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
}

/// The C runtimes that applications share, and their functions that register an exit handler.
const RUNTIMES: [(&str, &CStr); 2] = [("ucrtbase.dll", c"_crt_atexit"), ("msvcrt.dll", c"_onexit")];

#[inline]
pub fn generation() -> u32 {
    0
}

pub fn count_forks() {}

/// Whether the system has stopped all other threads, because the process is ending.
#[inline]
pub fn is_terminating() -> bool {
    RtlDllShutdownInProgress() != 0
}

/// Runs `handler` when the process exits normally: in the first step if the application uses a
/// shared C runtime, and again in the second.
pub fn at_exit(handler: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn());
    let shared = RUNTIMES.iter().filter_map(|(runtime, name)| library::if_loaded(runtime, name));
    // SAFETY: each function takes a handler, and the library is never unloaded.
    unsafe {
        shared
            .for_each(|register| std::mem::transmute::<*const c_void, Register>(register)(handler));
        atexit(handler);
    }
}
