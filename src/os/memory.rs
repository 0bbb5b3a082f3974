//! Anonymous memory straight from the system.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, memfd_create};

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
        // The padding is never touched, so it costs only addresses, unless a last huge page reaches
        // into it. Refused advice is harmless.
        let end = pages.0.as_ptr().align_offset(HUGE_PAGE) + size;
        let _ = pages.0.advise_range(Advice::HugePage, 0, end);
        Ok(pages)
    }

    pub fn start(&self) -> NonNull<u8> {
        let base = self.0.as_mut_ptr();
        // SAFETY: a mapping is never at address zero, and the padding covers the adjustment.
        unsafe { NonNull::new_unchecked(base.add(base.align_offset(HUGE_PAGE))) }
    }
}

/// Zeroed memory that a child can map too. Only the pages that are touched cost anything.
pub struct SharedPages {
    pub file: File,
    map: MmapRaw,
}

impl SharedPages {
    pub fn new(label: &CStr, size: usize) -> io::Result<Self> {
        super::file::check_size_limit(size as u64)?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(super::file::raise(memfd_create(label, flags)?, 3)?);
        file.set_len(size as u64)?;
        // Whatever the child does, the host gets no SIGBUS.
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(Self { map: MmapOptions::new().len(size).map_raw(&file)?, file })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.map.as_mut_ptr()) }
    }

    /// Zeroes a range, and gives its whole pages back to the system.
    pub fn clear(&self, range: Range<usize>) {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let range = range.start..range.end.min(self.map.len());
        if fallocate(&self.file, flags, range.start as u64, range.len() as u64).is_err() {
            // SAFETY: the range is inside the mapping, which is only reached through raw pointers.
            unsafe { self.map.as_mut_ptr().wrapping_add(range.start).write_bytes(0, range.len()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_huge_page_reaches_into_the_padding() {
        let size = HUGE_PAGE + page_size();
        let pages = HugePages::new(size).unwrap();
        let padding = pages.start().addr().get() + size;
        let holds_padding = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let address = |text| usize::from_str_radix(text, 16).ok();
            Some((address(start)?..address(end)?).contains(&padding))
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_padding(line) != Some(true));
        let flags = lines.find(|line| line.starts_with("VmFlags:")).unwrap();
        assert!(!flags.contains(" hg"), "{flags}");
    }
}
