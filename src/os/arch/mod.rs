//! Assembly, and everything else that depends on the processor.
//!
//! Each processor has one file, which defines the names that are imported from `host` below.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod host;

#[cfg(target_arch = "x86_64")]
pub use host::runtime_variable;
pub use host::{
    CPU_INITIALISERS, FloatMode, INTEGERS, SKIPS_LEFTOVER_REGISTERS, model, prefetch_for_write,
    publish_code, runtime_function,
};
use host::{call_with_all, call_with_integers};

/// How many floating-point registers carry arguments.
pub const FLOATS: usize = 8;
pub const REGISTERS: usize = INTEGERS + FLOATS;

/// Calls the C function at `entry` with the `words` words at `block` as its arguments.
///
/// The block holds the integer registers, then the floating-point registers, then the stack, so a
/// call is a few loads and a jump. A block that has only integers ends after them.
///
/// # Safety
/// The block is laid out for that function, and holds arguments it can take.
#[inline(always)]
pub unsafe fn call(entry: usize, block: *const u64, words: usize) {
    // SAFETY: the caller promises that the block suits the function.
    unsafe {
        if words == INTEGERS {
            call_with_integers(entry, block)
        } else {
            call_with_all(entry, block, words - REGISTERS)
        }
    }
}

/// Calls `work` where the host's rounding, flush-to-zero and trap settings cannot affect it.
pub fn in_default_float_mode<T, R>(input: T, work: impl FnOnce(T) -> R) -> R {
    use std::hint::black_box;
    let own_mode = FloatMode::current();
    own_mode.with_defaults().apply();
    // The compiler assumes that arithmetic ignores the mode, and would move it past the switch.
    let output = black_box(work(black_box(input)));
    own_mode.apply();
    output
}
