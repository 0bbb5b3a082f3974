//! Calls to C functions whose signatures are known only at run time.

use super::host;
use crate::os::System;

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
