//! The C library, as kernels see it. libSystem has all of it, with libm and the compiler's routines.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::os::library::LazyLibrary;

static SYSTEM: LazyLibrary = LazyLibrary::new("/usr/lib/libSystem.B.dylib");

type Handler = *const c_void;

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, owner: *const c_void) -> c_int;
    fn __cxa_finalize(owner: *const c_void);
}

/// The functions that keep a pointer to a kernel's code.
pub const REGISTRARS: [&str; 1] = ["atexit"];
/// These would keep one too, and macOS cannot cancel them when the code is unloaded.
const WITHHELD: [&str; 2] = ["at_quick_exit", "pthread_atfork"];

/// The handler's address is also its owner, so that [`release_handler`] can find it.
unsafe extern "C" fn atexit(handler: Handler) -> c_int {
    // SAFETY: the kernel passes a function, which is released before its code is unloaded.
    unsafe { __cxa_atexit(handler, null_mut(), handler) }
}

/// Runs `function` now instead of at exit, if it was given to `atexit`.
///
/// # Safety
/// `function` is the address of loaded code.
pub unsafe fn release_handler(function: usize) {
    // SAFETY: the owner is not null, so only that function's registrations are affected.
    unsafe { __cxa_finalize(std::ptr::with_exposed_provenance(function)) }
}

/// The function called `name`, if it is one of [`REGISTRARS`].
pub fn function(name: &str) -> Option<*const ()> {
    (name == "atexit").then_some(atexit as *const ())
}

/// The address of what libSystem exports as `name`.
///
/// Apple's headers give some functions an assembler name, such as `_fopen$DARWIN_EXTSN`. It has the
/// underscore that Mach-O puts before every C name, which `dlsym` adds by itself.
pub fn exported(name: &str) -> Option<usize> {
    let names = [name].into_iter().chain(name.strip_prefix('_'));
    names.filter(|name| !WITHHELD.contains(name)).find_map(|name| SYSTEM.address(name.as_bytes()))
}
