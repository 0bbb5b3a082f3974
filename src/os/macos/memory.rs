//! The size of physical memory. The rest is in [`crate::os::unix::memory`].

use super::darwin;
pub use crate::os::unix::memory::*;

/// The machine's physical memory in bytes.
pub fn physical_size() -> u64 {
    // `hw.physmem` has only 32 bits.
    let value = darwin::sysctl(c"hw.memsize").and_then(|value| value.try_into().ok());
    value.map_or(0, u64::from_ne_bytes)
}
