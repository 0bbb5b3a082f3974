//! The symbols that a linker would give a kernel: those of the system's C library, and those of
//! static libraries such as `libgcc.a` and compiler-rt.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use super::arch;
#[cfg(target_arch = "x86_64")]
pub use super::arch::runtime_variable as variable;
// aarch64's feature registers are privileged, so only the system can read them.
#[cfg(target_arch = "aarch64")]
pub use super::system::aarch64_features::variable;
use super::system::c_runtime;
pub use super::system::c_runtime::{REGISTRARS, release_handler};

/// The address of the function or variable called `name`.
pub fn address(name: &str) -> Option<usize> {
    let function = match name {
        "__muloti4" => multiply_checked as *const (),
        _ if arch::CPU_INITIALISERS.contains(&name) => already_initialised as *const (),
        _ => match c_runtime::function(name).or_else(|| arch::runtime_function(name)) {
            Some(function) => function,
            None => return c_runtime::exported(name),
        },
    };
    Some(function.expose_provenance())
}

/// What clang calls on aarch64 for `__builtin_mul_overflow` of `__int128`.
extern "C" fn multiply_checked(a: i128, b: i128, overflows: &mut MaybeUninit<c_int>) -> i128 {
    let (product, is_wrapped) = a.overflowing_mul(b);
    overflows.write(is_wrapped.into());
    product
}

/// Implements `__builtin_cpu_init`. The loader has already filled in the kernel's variables.
extern "C" fn already_initialised() -> c_int {
    0
}
