//! Buffers in the host's own memory.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::backend::Memory;
use crate::error::{Result, error};
use crate::os::memory::{HUGE_PAGE, HugePages};

/// The size of the widest vector, OpenCL C's `double16`. It is also more than a cache line.
pub const ALIGNMENT: usize = 128;

pub struct HostMemory {
    start: NonNull<u8>,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    Pages { _pages: HugePages },
    Application,
}

// SAFETY: the bytes are only reached through raw pointers, in the order that queues give.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn allocate(size: usize, zero: bool) -> Result<Self> {
        let no_memory = || error!(OutOfMemory, "the system refused {size} bytes of memory");
        if size >= HUGE_PAGE {
            let pages = HugePages::new(size).map_err(|_| no_memory())?;
            return Ok(Self { start: pages.start(), owner: Owner::Pages { _pages: pages } });
        }
        let layout = Layout::from_size_align(size.max(1), ALIGNMENT).map_err(|_| no_memory())?;
        // SAFETY: the size is not zero.
        let start =
            unsafe { if zero { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        Ok(Self { start: NonNull::new(start).ok_or_else(no_memory)?, owner: Owner::Heap(layout) })
    }

    pub fn borrowed(start: NonNull<u8>) -> Self {
        Self { start, owner: Owner::Application }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if let Owner::Heap(layout) = self.owner {
            // SAFETY: `start` was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}

impl Memory for HostMemory {
    fn host(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }

    fn address(&self) -> Option<u64> {
        Some(self.start.as_ptr().expose_provenance() as u64)
    }
}
