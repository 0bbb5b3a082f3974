//! Anonymous memory straight from the system.

use std::io;
use std::ptr::NonNull;

use memmap2::{Advice, MmapOptions, MmapRaw};

/// The size, and the alignment, from which transparent huge pages apply.
pub const HUGE_PAGE: usize = 2 << 20;

pub fn page_size() -> usize {
    rustix::param::page_size()
}

/// The machine's physical memory in bytes.
pub fn physical_size() -> u64 {
    let info = rustix::system::sysinfo();
    info.totalram.saturating_mul(info.mem_unit.into())
}

/// Zeroed memory that starts on a huge-page boundary.
pub struct HugePages(MmapRaw);

impl HugePages {
    pub fn new(size: usize) -> io::Result<Self> {
        let padded = size.checked_add(HUGE_PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = Self(MmapOptions::new().len(padded).map_anon()?.into());
        // The padding is never touched, so it costs only addresses. Refused advice is harmless.
        let _ = pages.0.advise(Advice::HugePage);
        Ok(pages)
    }

    pub fn start(&self) -> NonNull<u8> {
        let base = self.0.as_mut_ptr();
        // SAFETY: a mapping is never at address zero, and the padding covers the adjustment.
        unsafe { NonNull::new_unchecked(base.add(base.align_offset(HUGE_PAGE))) }
    }
}
