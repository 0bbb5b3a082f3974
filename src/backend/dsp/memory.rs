//! Wrapped host memory. Memory that the DSP can use comes from its transport.

use std::ptr::NonNull;

use crate::backend::Memory;
use crate::error::{Result, bail};

/// The address of wrapped host memory. It can be copied to and from, but kernels cannot use it.
pub struct HostOnlyMemory(pub usize);

impl Memory for HostOnlyMemory {
    fn host(&self) -> Option<NonNull<u8>> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.0))
    }

    fn argument(&self, _offset: usize, _size: usize) -> Result<u64> {
        bail!(
            Unsupported,
            "is wrapped or mapped memory, which the DSP cannot reach; allocate a buffer, and copy to it or use its host pointer"
        )
    }
}
