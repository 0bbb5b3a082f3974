//! Symbols that a linker would take from static libraries, such as `libgcc.a` and compiler-rt.
//! No shared library offers them to a kernel, so the CPU's loader gets them here.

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

/// The address of the function called `name`.
pub fn function(name: &str) -> Option<usize> {
    let function = match name {
        "__muloti4" => multiply_checked as *const (),
        _ if arch::CPU_INITIALISERS.contains(&name) => already_initialised as *const (),
        _ => c_runtime::function(name).or_else(|| arch::runtime_function(name))?,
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
