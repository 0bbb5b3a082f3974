//! The memory that the host shares with qemu: one sparse file that covers nearly all of the guest's
//! 32-bit address space. Both sides map it once, and a buffer is a range of it, so a launch maps
//! and copies nothing.

use std::fs::File;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use crate::backend::Memory;
use crate::error::{Error, Result, error};
use crate::os::free_ranges::FreeRanges;
use crate::os::memory::SharedPages;
use crate::threads::sync::locked;

/// The guest's address of the arena, and its size. `guest.c` must have the same values.
const BASE: usize = 0x1000_0000;
const SIZE: usize = 0xe000_0000;
/// The space for the mailbox at the start. It is larger than needed, so that a kernel that writes a
/// little before its buffer does not corrupt the mailbox.
const RESERVED: usize = 1 << 20;
pub const CAPACITY: usize = SIZE - RESERVED;

pub struct Arena {
    pages: SharedPages,
    /// The free ranges contain only zeros.
    gaps: Mutex<FreeRanges>,
}

impl Arena {
    pub fn new() -> Result<Self> {
        let pages = SharedPages::new(c"tgrt-dsp", SIZE).map_err(|cause| {
            Error::os("cannot make 3.5 GiB of sparse memory to share with qemu", cause)
        })?;
        Ok(Self { pages, gaps: Mutex::new(FreeRanges::new(RESERVED..SIZE)) })
    }

    pub fn file(&self) -> &File {
        &self.pages.file
    }

    /// The host's address of the arena, and so of the mailbox.
    pub fn start(&self) -> NonNull<u8> {
        self.pages.start()
    }

    /// Allocates zeroed memory. The size is rounded up to `alignment` too.
    pub fn allocate(self: &Arc<Self>, size: usize, alignment: usize) -> Result<Region> {
        let rounded = (size <= CAPACITY).then(|| size.max(1).next_multiple_of(alignment));
        let range = rounded.and_then(|size| locked(&self.gaps).take(size, alignment)).ok_or_else(|| {
            error!(
                OutOfMemory,
                "the DSP's 32-bit address space has room for {CAPACITY} bytes, and no gap of {size} is left"
            )
        })?;
        Ok(Region { range, arena: self.clone() })
    }
}

pub struct Region {
    range: Range<usize>,
    arena: Arc<Arena>,
}

impl Region {
    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the range is inside the arena.
        unsafe { self.arena.start().add(self.range.start) }
    }

    pub fn guest_range(&self) -> Range<u32> {
        (BASE + self.range.start) as u32..(BASE + self.range.end) as u32
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.arena.pages.clear(self.range.clone());
        locked(&self.arena.gaps).add(self.range.clone());
    }
}

impl Memory for Region {
    fn host(&self) -> Option<NonNull<u8>> {
        Some(self.start())
    }

    fn address(&self) -> Option<u64> {
        Some(self.guest_range().start.into())
    }
}
