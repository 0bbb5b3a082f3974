//! The C library, as kernels see it: glibc's shared libraries, and the functions that it has only in
//! the static `libc_nonshared.a`.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use crate::os::library::LazyLibrary;

static LIBRARIES: [LazyLibrary; 5] = [
    LazyLibrary::new("libm.so.6"),
    LazyLibrary::new("libc.so.6"),
    LazyLibrary::new("libgcc_s.so.1"),
    // Vectorised maths and wide atomics, which compilers call under certain flags.
    LazyLibrary::new("libmvec.so.1"),
    LazyLibrary::new("libatomic.so.1"),
];

/// The address of what the system's runtime libraries export as `name`.
pub fn exported(name: &str) -> Option<usize> {
    LIBRARIES.iter().find_map(|library| library.address(name.as_bytes()))
}

type Handler = *const c_void;

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, owner: *const c_void) -> c_int;
    fn __cxa_at_quick_exit(handler: Handler, owner: *const c_void) -> c_int;
    fn __register_atfork(a: Handler, b: Handler, c: Handler, owner: *const c_void) -> c_int;
    fn __cxa_finalize(owner: *const c_void);
}

/// The functions that keep a pointer to a kernel's code. Each handler's address is also its
/// owner (the DSO handle), so that [`release_handler`] can find it.
pub const REGISTRARS: [&str; 3] = ["atexit", "at_quick_exit", "pthread_atfork"];

unsafe extern "C" fn atexit(handler: Handler) -> c_int {
    // SAFETY: the kernel passes a function, which is released before its code is unloaded.
    unsafe { __cxa_atexit(handler, null_mut(), handler) }
}

unsafe extern "C" fn at_quick_exit(handler: Handler) -> c_int {
    // SAFETY: as in `atexit`.
    unsafe { __cxa_at_quick_exit(handler, handler) }
}

unsafe extern "C" fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> c_int {
    let owner = [prepare, parent, child].into_iter().find(|handler| !handler.is_null());
    // SAFETY: as in `atexit`.
    unsafe { __register_atfork(prepare, parent, child, owner.unwrap_or(null())) }
}

/// Does for one function what `dlclose` does for a library: runs it if it was given to `atexit`,
/// and cancels its other registrations.
///
/// # Safety
/// `function` is the address of loaded code.
pub unsafe fn release_handler(function: usize) {
    // SAFETY: the owner is not null, so only that function's registrations are affected.
    unsafe { __cxa_finalize(std::ptr::with_exposed_provenance(function)) }
}

/// The function called `name`, if it is one of [`REGISTRARS`].
pub fn function(name: &str) -> Option<*const ()> {
    match name {
        "atexit" => Some(atexit as *const ()),
        "at_quick_exit" => Some(at_quick_exit as *const ()),
        "pthread_atfork" => Some(pthread_atfork as *const ()),
        _ => None,
    }
}
