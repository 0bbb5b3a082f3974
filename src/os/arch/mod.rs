//! Assembly, and everything else that depends on the processor.
//!
//! Each processor has one file, which defines the names that are imported from `host` below.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod host;

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[path = "libgcc_features.rs"]
mod features;
#[cfg(all(target_arch = "x86_64", not(target_os = "linux")))]
use x86_64_features as features;
#[cfg(all(target_arch = "x86_64", any(test, not(target_os = "linux"))))]
mod x86_64_features;

#[cfg(target_arch = "x86_64")]
pub use features::runtime_variable;
#[cfg(windows)]
pub use host::on_stack;
pub use host::{
    CPU_INITIALISERS, FloatMode, model, prefetch_for_write, publish_code, runtime_function,
};
#[cfg(not(windows))]
pub use psm::on_stack;

use super::System;

/// A C calling convention.
///
/// Launches use only [`HOST`](Self::HOST), which is a constant. The others are compiled too, so
/// that any system can test every convention of its processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// x86-64 on Linux and macOS.
    SystemV,
    /// x86-64 on Windows. An argument's position picks its register, so one word of a block stands
    /// for both the integer and the floating-point register of that position.
    Windows,
    /// aarch64 on Linux.
    Aapcs,
    /// aarch64 on macOS. It differs from `Aapcs` in packing narrow arguments on the stack.
    Apple,
}

impl Convention {
    pub const HOST: Self = Self::of(System::HOST);

    /// The convention that `system` has on this processor.
    pub const fn of(system: System) -> Self {
        match (cfg!(target_arch = "x86_64"), system) {
            (true, System::Windows) => Self::Windows,
            (true, _) => Self::SystemV,
            (false, System::MacOs) => Self::Apple,
            (false, _) => Self::Aapcs,
        }
    }

    /// How many words of a block are for integer registers.
    pub const fn integers(self) -> usize {
        match self {
            Self::SystemV => 6,
            Self::Windows => 4,
            Self::Aapcs | Self::Apple => 8,
        }
    }

    /// How many words of a block are for registers of either kind.
    pub const fn registers(self) -> usize {
        self.integers() + if matches!(self, Self::Windows) { 0 } else { 8 }
    }

    /// Calls the C function at `entry` with the `words` words at `block` as its arguments.
    ///
    /// The block holds the integer registers, then the floating-point registers, then the stack, so
    /// a call is a few loads and a jump. A block that has only integers ends after them.
    ///
    /// # Safety
    /// The convention is one of this processor's, and is the function's. The block is laid out for
    /// that function, and holds arguments it can take.
    #[inline(always)]
    pub unsafe fn call(self, entry: usize, block: *const u64, words: usize) {
        // SAFETY: the caller promises that the block suits the function.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Windows => host::call_windows(entry, block, words),
                _ if words == self.integers() => host::call_with_integers(entry, block),
                _ => host::call_with_all(entry, block, words - self.registers()),
            }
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

pub const INTEGERS: usize = Convention::HOST.integers();
pub const REGISTERS: usize = Convention::HOST.registers();
pub const FLOATS: usize = REGISTERS - INTEGERS;
pub const SKIPS_LEFTOVER_REGISTERS: bool = cfg!(target_arch = "aarch64");

/// # Safety
/// As for [`Convention::call`].
#[inline(always)]
pub unsafe fn call(entry: usize, block: *const u64, words: usize) {
    // SAFETY: the caller makes the same promises.
    unsafe { Convention::HOST.call(entry, block, words) }
}
