//! Anonymous memory mappings, and the size of a page.

use std::io;
use std::ptr::NonNull;

use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{MprotectFlags, mprotect};

/// The size, and the alignment, from which Linux's transparent huge pages apply.
pub const HUGE_PAGE: usize = 2 << 20;

pub fn page_size() -> usize {
    rustix::param::page_size()
}

/// Zeroed memory that starts on a huge-page boundary.
pub struct HugePages(MmapRaw);

impl HugePages {
    pub fn new(size: usize) -> io::Result<Self> {
        let padded = size.checked_add(HUGE_PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = Self(MmapOptions::new().len(padded).map_anon()?.into());
        // The advice excludes the padding at the end, where a last huge page would waste memory.
        // A failure is harmless.
        #[cfg(target_os = "linux")]
        {
            let end = pages.0.as_ptr().align_offset(HUGE_PAGE) + size;
            let _ = pages.0.advise_range(memmap2::Advice::HugePage, 0, end);
        }
        Ok(pages)
    }

    pub fn start(&self) -> NonNull<u8> {
        let base = self.0.as_mut_ptr();
        // SAFETY: a mapping is never at address zero, and the padding covers the adjustment.
        unsafe { NonNull::new_unchecked(base.add(base.align_offset(HUGE_PAGE))) }
    }
}

/// A stack with inaccessible guard pages on both sides.
pub struct Stack(MmapRaw);

impl Stack {
    /// Large enough to catch an overflow by a large frame, and for valgrind to tell a change of
    /// stack from a deep call.
    const GUARD: usize = 2 << 20;

    /// `size` is a multiple of the page size.
    pub fn new(size: usize) -> io::Result<Self> {
        let map = MmapRaw::from(MmapOptions::new().len(size + 2 * Self::GUARD).stack().map_anon()?);
        for offset in [0, Self::GUARD + size] {
            // SAFETY: both guards lie inside the new mapping.
            unsafe {
                mprotect(map.as_mut_ptr().add(offset).cast(), Self::GUARD, MprotectFlags::empty())
            }?;
        }
        Ok(Self(map))
    }

    /// The lowest usable address.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(Self::GUARD)
    }
}
