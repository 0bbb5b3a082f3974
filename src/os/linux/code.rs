//! Executable memory in which no page is ever both writable and executable.
//!
//! Code lives in an anonymous in-memory file that is mapped twice: once executable, and once
//! inaccessible, except for the moment when new code is copied in. So kernels can be added to a
//! page while other threads run code in it, no file system is involved (`noexec` mounts do not
//! matter), and no mapping ever gains execute permission (which hardened systems forbid).

use std::io;
use std::ops::Range;
use std::ptr;

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use super::{file, memory};
use crate::os::arch;

#[cfg(target_arch = "x86_64")]
const LOW_ADDRESSES: MapFlags = MapFlags::from_bits_retain(libc::MAP_32BIT as u32);
#[cfg(not(target_arch = "x86_64"))]
const LOW_ADDRESSES: MapFlags = MapFlags::empty();

/// A range of addresses that is unmapped on drop.
struct Mapping {
    start: *mut u8,
    size: usize,
}

// SAFETY: a mapping belongs to the process, and `Mapping` gives no access to its bytes.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users hold the `CodeRegion` that owns it.
        let _ = unsafe { mm::munmap(self.start.cast(), self.size) };
    }
}

/// Executable pages followed by writable ones, close enough for 32-bit relative addressing.
pub struct CodeRegion {
    image: Mapping,
    code_size: usize,
    /// The second mapping of the code, used for writing, if the system allows one.
    alias: Option<Mapping>,
}

impl CodeRegion {
    /// Both sizes are whole pages. `low` asks for addresses that fit in 31 bits.
    pub fn new(code_size: usize, data_size: usize, low: bool) -> io::Result<Self> {
        let size = code_size + data_size;
        let mut flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        flags.set(LOW_ADDRESSES, low);
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new anonymous mapping at an address of the system's choice.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), size, protection, flags) }?;
        // Touching one byte must not allocate a huge page.
        // SAFETY: the advice does not change the contents.
        let _ = unsafe { mm::madvise(start, size, Advice::LinuxNoHugepage) };
        let mut region =
            Self { image: Mapping { start: start.cast(), size }, code_size, alias: None };
        region.alias = region.map_twice().ok();
        Ok(region)
    }

    fn map_twice(&self) -> io::Result<Mapping> {
        let size = self.code_size;
        let file = file::in_memory(c"tgrt-code")?;
        file::check_size_limit(size as u64)?;
        file.set_len(size as u64)?;
        let (shared, executable) = (MapFlags::SHARED, ProtFlags::READ | ProtFlags::EXEC);
        // SAFETY: a new mapping of our own file at an address of the system's choice.
        let start =
            unsafe { mm::mmap(ptr::null_mut(), size, ProtFlags::empty(), shared, &file, 0) }?;
        let alias = Mapping { start: start.cast(), size };
        // SAFETY: this replaces the first part of our own mapping, which nothing uses yet.
        unsafe {
            mm::mmap(self.start().cast(), size, executable, shared | MapFlags::FIXED, &file, 0)
        }?;
        Ok(alias)
    }

    pub fn start(&self) -> *mut u8 {
        self.image.start
    }

    pub fn data_start(&self) -> *mut u8 {
        self.start().wrapping_add(self.code_size)
    }

    /// Whether code can be added to a page that already holds some.
    pub fn shares_pages(&self) -> bool {
        self.alias.is_some()
    }

    /// Makes `range` ready to run, with each of `pieces` at its offset into it. The rest stays
    /// zeros, and takes no memory.
    ///
    /// # Safety
    /// The range lies in the code part and was never written before; unless
    /// [`shares_pages`](Self::shares_pages), nor were its pages. Calls must not overlap in time.
    pub unsafe fn write_code(
        &self,
        range: Range<usize>,
        pieces: &[(usize, Vec<u8>)],
    ) -> io::Result<()> {
        assert!(pieces.iter().all(|(offset, code)| offset + code.len() <= range.len()));
        let first = range.start - range.start % memory::page_size();
        let length = range.end - first;
        let (view, afterwards) = match &self.alias {
            Some(alias) => (alias.start, MprotectFlags::empty()),
            None => (self.start(), MprotectFlags::READ | MprotectFlags::EXEC),
        };
        // SAFETY: the caller promises that the range is inside the view and otherwise unused.
        unsafe {
            mm::mprotect(
                view.add(first).cast(),
                length,
                MprotectFlags::READ | MprotectFlags::WRITE,
            )?;
            for (offset, code) in pieces {
                ptr::copy_nonoverlapping(code.as_ptr(), view.add(range.start + offset), code.len());
            }
            mm::mprotect(view.add(first).cast(), length, afterwards)?;
            for (offset, code) in pieces.iter().filter(|(_, code)| !code.is_empty()) {
                arch::publish_code(self.start().add(range.start + offset), code.len());
            }
        }
        Ok(())
    }

    /// Gives the pages of `range` back to the system.
    ///
    /// # Safety
    /// The range is whole pages, all code or all data, and nothing uses them again.
    pub unsafe fn discard(&self, range: Range<usize>) {
        // SAFETY: the caller promises that the contents are unused. A failure only wastes memory.
        let _ = unsafe {
            match &self.alias {
                Some(alias) if range.start < self.code_size => {
                    // Older kernels punch holes only through a writable mapping.
                    let start = alias.start.add(range.start).cast();
                    mm::mprotect(start, range.len(), MprotectFlags::WRITE)
                        .and_then(|()| mm::madvise(start, range.len(), Advice::LinuxRemove))
                        .and(mm::mprotect(start, range.len(), MprotectFlags::empty()))
                }
                _ => {
                    let start = self.start().add(range.start).cast();
                    mm::madvise(start, range.len(), Advice::LinuxDontNeed)
                }
            }
        };
    }
}
